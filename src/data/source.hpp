#pragma once

#include "data/data_file.hpp"
#include "data/dataset.hpp"

namespace dxrun {

// Reads a domain's [input] table.
InputSpace read_input_space(Options& input, const Catalogue& catalogue);

// Where the rows of a [splits.NAME] table come from.
class Source {
 public:
  Source(Options& split, const InputSpace& space, const Catalogue& catalogue);

  // Whether any of its files is there.
  bool found() const { return images_.found() || labels_.found(); }
  // The start of a message about its labels.
  const std::string& prefix() const { return prefix_; }
  // Throws an InputError with all that is wrong.
  Dataset read() const;

 private:
  InputSpace space_;
  DataFile images_;
  DataFile labels_;
  std::string prefix_;
};

}  // namespace dxrun
