#include "search/oracle.hpp"

#include <algorithm>
#include <cmath>

namespace dxrun {
double Oracle::objective(const Case& at_hand, OutputGoal goal, std::vector<Term>& terms) const {
  goal.between_models = compares_models();
  goal.aimed_class = aimed_class(at_hand.of_seed[goal.target]);
  goal.spared_class = spared_class(at_hand);
  return comparison->objective(at_hand, goal, terms);
}

std::optional<int> Oracle::aimed_class(const Scores& of_seed) const {
  const auto chosen = chosen_class();
  return chosen && *chosen != predicted_class(of_seed) ? chosen : std::nullopt;
}

int majority(std::span<const float> answers) {
  const auto votes = [&](float answer) {
    return std::isfinite(answer) ? std::ranges::count(answers, answer) : 0;
  };
  const float winner = *std::ranges::max_element(answers, {}, votes);
  return std::isfinite(winner) ? static_cast<int>(winner) : 0;
}

}  // namespace dxrun
