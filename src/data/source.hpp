#pragma once

#include "data/data_file.hpp"
#include "input/dataset.hpp"

namespace dxrun {

struct SplitFiles;

// Reads a domain's [input] table. Where it does not name the features or the classes, they come
// from the [splits] beside it. Throws an InputError where a table's features cannot be known.
// `protected_names` are the columns that a fairness test changes.
InputSpace read_input_space(Options& input, const Catalogue& catalogue,
                            const std::vector<std::string>& protected_names = {});

// Where the rows of a [splits.NAME] table come from.
class Source {
 public:
  Source(Options& split, InputSpace space, const Catalogue& catalogue);

  // Whether any of its files is there.
  bool found() const;
  // The start of a message about its labels.
  const std::string& prefix() const;
  // Throws an InputError with all that is wrong.
  Dataset read() const;

 private:
  InputSpace space_;
  std::shared_ptr<const SplitFiles> files_;
};

}  // namespace dxrun
