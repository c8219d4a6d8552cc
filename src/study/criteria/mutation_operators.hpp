#pragma once

#include <array>

#include "base/rng.hpp"
#include "model/graph.hpp"

namespace dxrun {

// DeepMutation's changes to trained weights (Ma et al. 2018). A neuron is a dense unit or a filter.
enum class MutationOperator : std::uint8_t {
  kGaussianFuzzing,
  kWeightShuffling,
  kNeuronBlocking,
  kActivationInverse,
  kNeuronSwitch
};
// The paper's short names, in that order.
inline constexpr std::array kMutationOperators{"gf", "ws", "neb", "nai", "ns"};

// Changes that share of the weights, or else of the neurons, and at least one.
Graph mutated(Graph graph, MutationOperator change, double share, Rng rng);

}  // namespace dxrun
