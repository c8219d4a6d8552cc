#pragma once

#include <algorithm>

#include "support.hpp"

// Criteria on activations that are written out, with no model behind them.
namespace dxrun::test {

using Floats = std::vector<float>;

// Dense ReLU layers, from the values before the ReLU.
inline Activations rectified(const NeuronLayout& layout, const Floats& before, int predicted = 0) {
  Activations activations{before, before, {}, predicted};
  for (auto& value : activations.values) value = std::max(value, 0.0F);
  for (const auto& layer : layout.layers) {
    const auto [low, high] = std::ranges::minmax(activations.of(layer));
    activations.extents.push_back({low, high});
  }
  return activations;
}

inline void add(Suite& suite, const Activations& activations) {
  Observation observation;
  suite.observe(activations, observation);
  suite.add(observation);
}

inline Profile profile_of(const NeuronLayout& layout, std::span<const Activations> inputs) {
  Profile profile{layout.size(), LayerChoice{{"all"}}.neurons(layout)};
  for (const auto& input : inputs) profile.add(input);
  return profile;
}

inline std::unique_ptr<Suite> suite_of(const std::string& options, const Subject& subject,
                                       std::span<const Activations> inputs = {}) {
  auto suite = make(criteria(), options, Layouts{})->start(subject);
  for (const auto& input : inputs) add(*suite, input);
  return suite;
}

}  // namespace dxrun::test
