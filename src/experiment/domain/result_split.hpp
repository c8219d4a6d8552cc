#pragma once

#include "data/data_file.hpp"
#include "input/dataset.hpp"

namespace dxrun {

// A split that holds an earlier result's confirmed findings, without labels. Its functions are
// those of Source.
class ResultSplit {
 public:
  ResultSplit(Options& split, InputSpace space, const Catalogue& catalogue);

  bool found() const { return file_.found(); }
  const std::string& prefix() const { return file_.prefix(); }
  Dataset read() const;

 private:
  InputSpace space_;
  DataFile file_;
  std::optional<std::string> arm_;
};

}  // namespace dxrun
