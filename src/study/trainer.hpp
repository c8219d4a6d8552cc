#pragma once

#include "backend/training.hpp"
#include "base/files.hpp"
#include "engine/progress.hpp"
#include "engine/workshop.hpp"
#include "engine/world.hpp"

namespace dxrun {

struct TrainingJob {
  Model start;
  std::shared_ptr<const Dataset> data;
  Recipe recipe;
  Rng order;

  // Where its weights are kept, named by all that decides them.
  fs::path cache_file() const;
};

// Collective. Each job that rank 0 does not find in the cache is trained by one rank.
Models train_models(const World& world, std::span<const TrainingJob> jobs,
                    const ProgressListener& listener);

// The percentage of the data that the model labels correctly.
double accuracy(Workshop& workshop, const std::shared_ptr<const Model>& model, const Dataset& data);

}  // namespace dxrun
