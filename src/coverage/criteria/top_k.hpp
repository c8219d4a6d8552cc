#pragma once

#include <algorithm>
#include <numeric>

#include "coverage/suite.hpp"

namespace dxrun {

// The layer's k largest neurons, largest first. Among equals the lower index wins.
inline std::vector<std::size_t> top_k(const NeuronLayer& layer, const Activations& now,
                                      std::size_t k) {
  std::vector<std::size_t> neurons(layer.size);
  std::iota(neurons.begin(), neurons.end(), layer.first);
  k = std::min(k, layer.size);
  std::ranges::partial_sort(neurons, neurons.begin() + k, [&](std::size_t a, std::size_t b) {
    return now.values[a] != now.values[b] ? now.values[a] > now.values[b] : a < b;
  });
  neurons.resize(k);
  return neurons;
}

// Guidance: the neuron's lead over the k-th largest of the layer's others.
inline double steer_into_top_k(const NeuronLayout& layout, std::size_t neuron, std::size_t k,
                               const Activations& now, NeuronTerms& terms) {
  auto others = top_k(layout.layers[layout.layer_of(neuron)], now, k + 1);
  std::erase(others, neuron);
  if (others.size() < k) return 0;
  const auto rival = others[k - 1];
  terms.insert(terms.end(), {{neuron, 1}, {rival, -1}});
  return double{now.values[neuron]} - now.values[rival];
}

}  // namespace dxrun
