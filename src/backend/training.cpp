#include "backend/training.hpp"

#include <algorithm>
#include <cmath>

namespace dxrun {
namespace {

// By sorting on a hash of each row, so that data sets that differ in their last rows meet the
// others in the same order, and a comparison between them is paired.
std::vector<std::uint32_t> shuffle(std::size_t size, Rng rng) {
  std::vector<std::pair<std::uint64_t, std::uint32_t>> keyed(size);
  for (std::uint32_t row = 0; row < size; ++row) keyed[row] = {rng.next(), row};
  std::ranges::sort(keyed);
  std::vector<std::uint32_t> rows(size);
  for (std::size_t i = 0; i < size; ++i) rows[i] = keyed[i].second;
  return rows;
}

// A standard normal cut off at 2, by rejection.
float truncated_normal(Rng& rng) {
  for (;;) {
    const float x = rng.uniform(-2, 2);
    if (rng.uniform(0, 1) < std::exp(-0.5 * x * x)) return x;
  }
}

}  // namespace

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
    const float fan_out = count / static_cast<float>(graph[node.input()].shape.channels);
    const float limit = std::sqrt(6 / (fan_in + fan_out));
    auto draws = rng.stream(id);
    for (auto& weight : node.weights) {
      weight = node.initial_deviation > 0 ? node.initial_deviation * truncated_normal(draws)
                                          : draws.uniform(-limit, limit);
    }
    std::ranges::fill(node.bias, 0.0F);
  }
}

void train(Learner& learner, const Dataset& data, const Recipe& recipe, Rng order,
           const std::function<bool(const TrainingProgress&)>& go_on) {
  for (TrainingProgress progress; progress.epochs < recipe.epochs;) {
    const auto shuffled = shuffle(data.size(), order.stream(progress.epochs));
    for (std::span rest{shuffled}; !rest.empty();) {
      const auto batch = rest.first(std::min(recipe.batch_size, rest.size()));
      rest = rest.subspan(batch.size());
      learner.learn(data, batch);
      ++progress.batches;
      progress.ends_epoch = rest.empty();
      if (progress.ends_epoch) ++progress.epochs;
      if (go_on && !go_on(progress)) return;
    }
  }
}

}  // namespace dxrun
