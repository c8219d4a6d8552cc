#include "search/oracle.hpp"

#include <algorithm>

namespace dxrun {

int predicted_class(const Scores& scores) {
  return static_cast<int>(std::ranges::max_element(scores) - scores.begin());
}

int majority(std::span<const float> answers) {
  const auto votes = [&](float answer) { return std::ranges::count(answers, answer); };
  return static_cast<int>(*std::ranges::max_element(answers, {}, votes));
}

}  // namespace dxrun
