#include "coverage/confidence.hpp"

#include <algorithm>
#include <cmath>

namespace dxrun {

Confidence::Confidence(std::span<const float> logits)
    : top(std::ranges::max_element(logits) - logits.begin()) {
  double sum = 0;
  for (const double logit : logits)
    sum += probabilities.emplace_back(std::exp(logit - logits[top]));
  for (auto& probability : probabilities) probability /= sum;
}

double Confidence::doubt() const {
  double sum = 0;
  for (std::size_t i = 0; i < probabilities.size(); ++i) sum += i == top ? 0 : probabilities[i];
  return sum;
}

double Confidence::gini() const {
  double sum = 0;
  for (std::size_t i = 0; i < probabilities.size(); ++i)
    sum += probabilities[i] * (i == top ? doubt() : 1 - probabilities[i]);
  return sum;
}

double Confidence::entropy() const {
  double sum = 0;
  for (std::size_t i = 0; i < probabilities.size(); ++i) {
    if (probabilities[i] > 0)
      sum -= probabilities[i] * (i == top ? std::log1p(-doubt()) : std::log(probabilities[i]));
  }
  return sum;
}

double Confidence::closeness() const {
  double second = 0;
  for (std::size_t i = 0; i < probabilities.size(); ++i)
    second = std::max(second, i == top ? 0 : probabilities[i]);
  return doubt() + second;
}

}  // namespace dxrun
