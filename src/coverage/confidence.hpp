#pragma once

#include <span>
#include <vector>

namespace dxrun {

// How unsure a classifier is of one input. Each measure is larger where it is less sure, and keeps
// its precision where the top probability rounds to 1.
struct Confidence {
  explicit Confidence(std::span<const float> logits);

  // 1 less the top probability.
  double doubt() const;
  // Feng et al. 2020: 1 less the sum of the squared probabilities.
  double gini() const;
  double entropy() const;
  // 1 less the top probability's lead over the second.
  double closeness() const;

  std::vector<double> probabilities;
  std::size_t top = 0;
};

}  // namespace dxrun
