#pragma once

#include "experiment/domain/domain.hpp"

namespace dxrun {

// The recipe and the first model's size, as a file of published values states them.
Value training_facts(const Domain& domain);

// Of the back ends that train_missing() has work for.
std::string training_identity(const Domain& domain);

// The job that makes a model's weights from scratch. Needs the training split.
TrainingJob training_job(const Domain& domain, std::size_t model);

struct TrainedModels {
  Models models;
  std::vector<std::size_t> cut_short;
};

// The domain's models, with weights for those that had none. They are passed apart from it so that
// their zeros, which may take gigabytes, can be freed first. With `rough`, a long training that is
// not cached is cut short.
TrainedModels train_missing(const Domain& domain, Models models, WorkQueue& queue,
                            bool rough = false);

}  // namespace dxrun
