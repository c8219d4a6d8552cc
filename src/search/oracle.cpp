#include "search/oracle.hpp"

#include <algorithm>
#include <cmath>

namespace dxrun {
namespace {

bool could_agree(std::span<const Scores> scores, float within) {
  std::vector<float> tops;
  for (const auto& model : scores) tops.push_back(std::ranges::max(model));
  for (std::size_t label = 0; label < scores.front().size(); ++label) {
    bool could_win = true;
    for (std::size_t model = 0; could_win && model < scores.size(); ++model)
      could_win = tops[model] - scores[model][label] < within;
    if (could_win) return true;
  }
  return false;
}

}  // namespace

float read_margin(Options& options, const OracleContext& context) {
  if (context.regression.value_or(false))
    options.reject("name", "compares classes, but the models give values; use \"gap\"");
  return static_cast<float>(
      options.number("margin", 0, kNonNegative, "logits closer than this count as a tie"));
}

Verdict classes_differ(std::span<const Scores> scores, float margin, float noise) {
  const int first = predicted_class(scores.front());
  if (std::ranges::all_of(scores, [&](const Scores& one) { return predicted_class(one) == first; }))
    return {};
  return {.fires = !could_agree(scores, margin), .firm = !could_agree(scores, margin + noise)};
}

bool all_finite(const Scores& scores) {
  int bad = 0;  // with no early exit, this vectorises
  for (const float score : scores) bad |= std::isfinite(score) ? 0 : 1;
  return bad == 0;
}

int predicted_class(const Scores& scores) {
  return static_cast<int>(std::ranges::max_element(scores) - scores.begin());
}

float answer_of(const Scores& scores) {
  if (!all_finite(scores)) return INFINITY;
  return scores.size() == 1 ? scores.front() : static_cast<float>(predicted_class(scores));
}

int majority(std::span<const float> answers) {
  const auto votes = [&](float answer) {
    return std::isfinite(answer) ? std::ranges::count(answers, answer) : 0;
  };
  const float winner = *std::ranges::max_element(answers, {}, votes);
  return std::isfinite(winner) ? static_cast<int>(winner) : 0;
}

}  // namespace dxrun
