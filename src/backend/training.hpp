#pragma once

#include <functional>

#include "base/rng.hpp"
#include "config/options.hpp"
#include "input/dataset.hpp"
#include "model/graph.hpp"

namespace dxrun {

// Cross-entropy, or for a regression the mean squared error, with Adadelta (Zeiler 2012), as the
// DeepXplore authors trained.
struct Recipe {
  std::size_t batch_size = 256;
  double learning_rate = 1;
  std::size_t epochs = 10;
};

Recipe read_recipe(Options& options, Recipe fallback = {});

// Zero biases, and Keras's default of Glorot-uniform weights unless a node asks for a normal.
void initialise_weights(Graph& graph, Rng rng);

inline constexpr double kAdadeltaRho = 0.95;
inline constexpr double kAdadeltaEpsilon = 1e-8;

// A model being trained, on one thread.
class Learner {
 public:
  virtual ~Learner() = default;
  // One update from the mean loss over these rows.
  virtual void learn(const Dataset& data, std::span<const std::uint32_t> rows) = 0;
  virtual const Graph& graph() = 0;
};

struct TrainingProgress {
  std::size_t batches = 0;  // since the start
  std::size_t epochs = 0;   // completed
  bool ends_epoch = false;
};

// `order` shuffles each epoch. `go_on`, if given, is asked after each batch.
void train(Learner& learner, const Dataset& data, const Recipe& recipe, Rng order,
           const std::function<bool(const TrainingProgress&)>& go_on = {});

}  // namespace dxrun
