#pragma once

#include <map>

#include "experiment/domain/domain.hpp"

namespace dxrun {

// An experiment's validity scores. Equal ones are one object, which is trained once.
class ValidityPool {
 public:
  // Reads an arm's [validity] table into its method.
  void read(Options& root, Domain& domain, Method& method);
  // Collective. Takes each from rank 0's cache, or has one rank train it.
  void train(WorkQueue& queue, const Domain& domain) const;

 private:
  std::map<std::string, std::shared_ptr<Validity>> scores_;  // by resolved options
};

}  // namespace dxrun
