#include "study/criteria/mutation_operators.hpp"

#include <algorithm>

#include "search/noise.hpp"

namespace dxrun {
namespace {

std::span<float> incoming_weights(Node& node, std::size_t neuron) {
  const auto each = node.weights.size() / node.shape.channels;
  return std::span{node.weights}.subspan(neuron * each, each);
}

void scale_neuron(Node& node, std::size_t neuron, float factor) {
  for (auto& weight : incoming_weights(node, neuron)) weight *= factor;
  if (!node.bias.empty()) node.bias[neuron] *= factor;
}

void mutate_at(Node& node, std::size_t target, MutationOperator change, Rng& rng) {
  switch (change) {
    case MutationOperator::kGaussianFuzzing: {
      constexpr float kDeviation = 0.5;
      float noise = 0;
      draw_noise(rng, {&noise, 1});
      node.weights[target] *= 1 + (kDeviation * noise);
      return;
    }
    case MutationOperator::kWeightShuffling: {
      const auto weights = incoming_weights(node, target);
      for (auto left = weights.size(); left > 1; --left)
        std::swap(weights[left - 1], weights[rng.below(left)]);
      return;
    }
    case MutationOperator::kNeuronBlocking:
      return scale_neuron(node, target, 0);
    case MutationOperator::kActivationInverse:
      return scale_neuron(node, target, -1);
    case MutationOperator::kNeuronSwitch: {
      const std::size_t neurons = node.shape.channels;
      if (neurons < 2) return;
      const auto other = (target + 1 + rng.below(neurons - 1)) % neurons;
      std::ranges::swap_ranges(incoming_weights(node, target), incoming_weights(node, other));
      if (!node.bias.empty()) std::swap(node.bias[target], node.bias[other]);
    }
  }
}

}  // namespace

Graph mutated(Graph graph, MutationOperator change, double share, Rng rng) {
  const auto nodes = graph.weighted();
  std::vector<std::size_t> starts{0};
  for (const auto id : nodes) {
    starts.push_back(starts.back() + (change == MutationOperator::kGaussianFuzzing
                                          ? graph[id].weights.size()
                                          : graph[id].shape.channels));
  }
  const auto count = static_cast<std::size_t>(share * static_cast<double>(starts.back()));
  for (const auto target : rng.sample(starts.back(), std::max<std::size_t>(count, 1))) {
    const auto layer = std::ranges::upper_bound(starts, target) - starts.begin() - 1;
    mutate_at(graph[nodes[layer]], target - starts[layer], change, rng);
  }
  graph.round_weights();
  return graph;
}

}  // namespace dxrun
