#include "backend/training.hpp"

#include <algorithm>
#include <cmath>

namespace dxrun {

Recipe read_recipe(Options& options, Recipe fallback) {
  fallback.epochs = options.integer("epochs", fallback.epochs, {1, 1e4}, "passes over the data");
  fallback.batch_size =
      options.integer("batch_size", fallback.batch_size, {1, 1e6}, "images for each update");
  fallback.learning_rate =
      options.number("learning_rate", fallback.learning_rate, kPositive, "Adadelta's rate");
  return fallback;
}

void initialise_weights(Graph& graph, Rng rng) {
  for (const TensorId id : graph.weighted()) {
    auto& node = graph[id];
    const auto count = static_cast<float>(node.weights.size());
    const float fan_in = count / static_cast<float>(node.shape.channels);
    const float fan_out = count / static_cast<float>(graph[node.input].shape.channels);
    const float limit = std::sqrt(6 / (fan_in + fan_out));
    auto draws = rng.stream(id);
    for (auto& weight : node.weights) weight = draws.uniform(-limit, limit);
    std::ranges::fill(node.bias, 0.0F);
  }
}

}  // namespace dxrun
