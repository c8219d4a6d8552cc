#pragma once

#include <functional>
#include <string>

#include "base/rng.hpp"
#include "config/options.hpp"
#include "data/dataset.hpp"
#include "model/graph.hpp"

namespace dxrun {

// Cross-entropy with Adadelta (rho 0.95, epsilon 1e-8), as the DeepXplore authors trained.
struct Recipe {
  std::size_t batch_size = 256;
  double learning_rate = 1;
  std::size_t epochs = 10;
};

Recipe read_recipe(Options& options, Recipe fallback = {});

// Glorot-uniform weights and zero biases, Keras's default.
void initialise_weights(Graph& graph, Rng rng);

struct TrainingProgress {
  std::size_t batches = 0;  // since the start
  std::size_t epochs = 0;   // completed
  bool ends_epoch = false;
};
// Called after each batch with a way to get the weights so far. Returns whether to go on.
using TrainingObserver =
    std::function<bool(const TrainingProgress&, const std::function<const Graph&()>& weights)>;

}  // namespace dxrun
