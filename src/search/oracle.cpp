#include "search/oracle.hpp"

#include <algorithm>
#include <cmath>

namespace dxrun {

bool all_finite(const Scores& scores) {
  return std::ranges::all_of(scores, [](float score) { return std::isfinite(score); });
}

bool could_agree(std::span<const Scores> scores) {
  for (std::size_t label = 0; label < scores.front().size(); ++label) {
    const auto could_win = [&](const Scores& model) {
      return std::ranges::max(model) - model[label] < kFloatNoise;
    };
    if (std::ranges::all_of(scores, could_win)) return true;
  }
  return false;
}

int predicted_class(const Scores& scores) {
  return static_cast<int>(std::ranges::max_element(scores) - scores.begin());
}

int majority(std::span<const float> answers) {
  const auto votes = [&](float answer) { return std::ranges::count(answers, answer); };
  return static_cast<int>(*std::ranges::max_element(answers, {}, votes));
}

}  // namespace dxrun
