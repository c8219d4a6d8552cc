// The parts of the clean inputs that are checked apart: classes, tags, and groups of a table's
// rows.
#pragma once

#include "study/gate/near_ties.hpp"

namespace dxrun {

struct Slice {
  std::string name;    // as in "class cat", or "region = north"
  std::string inputs;  // which they are, in words
  double count = 0;
  double changed = 0;
  std::string remark;       // on what they changed to; may be empty
  bool is_derived = false;  // it is a second view of the inputs of other slices
};

// For each class or tag: the inputs that the reference gives it to, and of those the ones that lose
// it. A derived slice has the inputs that the candidate gives it to, and those that gain it.
std::vector<Slice> class_slices(const Subset& inputs, OutputSpec output, const InputSpace& space);

struct Group {
  std::string name;
  Subset members;
};

// The rows that share a category, or a value of a column that has few, or a missing cell. There are
// none for images and tensors.
std::vector<Group> groups_of(const Agreements& inputs, const Dataset& data);

}  // namespace dxrun
