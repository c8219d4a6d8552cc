#pragma once

#include <map>

#include "study/gate/agreement.hpp"

namespace dxrun {

// Some of a condition's inputs.
using Subset = std::vector<const Agreement*>;

Subset all_of(const Agreements& inputs);

// Rounding breaks near-ties both ways, and a shifted boundary breaks them one way. So where a sign
// test shows more in one direction than in the other, the excess counts as changed answers.
class NearTies {
 public:
  explicit NearTies(const Subset& inputs);

  // How much of it counts, from 0 to 1. All of it does, unless it is a near-tie.
  double weight(const Change& change) const;
  // That of its weightiest change. An output that is not finite counts in full.
  double weight(const Agreement& input) const;

 private:
  std::map<std::pair<int, int>, double> weights_;  // by the two answers
};

}  // namespace dxrun
