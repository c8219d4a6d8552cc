#pragma once

#include "backend/training.hpp"
#include "base/files.hpp"
#include "parallel/work_queue.hpp"
#include "search/batching/batcher_cache.hpp"

namespace dxrun {

// The first rows of a data set, perhaps relabelled, and then some more images. Only the rank that
// trains on it builds it.
struct TrainingSet {
  std::shared_ptr<const Dataset> base;
  std::size_t count = 0;
  std::vector<std::pair<std::uint32_t, int>> relabelled;  // row and new label
  std::shared_ptr<const Dataset> added;                   // may be null

  std::size_t size() const { return count + (added ? added->size() : 0); }
  Dataset build() const;
};

struct TrainingJob {
  Model start;
  TrainingSet data;
  Recipe recipe;
  Rng order;
  const Backend* backend = nullptr;
  // Epochs, ascending and before the last, after which the model is wanted too.
  std::vector<std::size_t> snapshots;
  // Stops as soon as the accuracy on `held_out` reaches this percentage.
  std::optional<double> stop_at;
  std::shared_ptr<const Dataset> held_out;

  // Where the snapshots and last the final weights are kept, named by all that decides them.
  std::vector<fs::path> cache_files() const;
  double cost() const;
};

// Collective. Each job that rank 0 does not find in the cache is trained by one rank. Returns, for
// each job, its snapshots and then its final model.
std::vector<Models> train_models(WorkQueue& queue, std::span<const TrainingJob> jobs);

// The percentage of the data that the model labels correctly.
double accuracy(const Backend& backend, const Graph& graph, const Dataset& data);
// The same for the classes that it has given.
double accuracy(std::span<const int> classes, const Dataset& data);
std::vector<int> predictions(const Backend& backend, const Model& model, const Dataset& data);

}  // namespace dxrun
