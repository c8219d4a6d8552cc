// One or several real values, each with a threshold of its own.
#include <algorithm>
#include <cmath>

#include "search/outputs/comparison.hpp"

namespace dxrun {
namespace {

class Values final : public Comparison {
 public:
  // With `opposite_signs` and a threshold of 0.2, this is DeepXplore's test of steering angles.
  Values(Options& options, const OracleContext& context)
      : thresholds_{read_thresholds(options, context.output.size, context.deviations)},
        opposite_{options.flag("opposite_signs", false,
                               "for values: they must not all be on one side of 0")} {}

  Verdict differ(std::span<const Scores> scores, float noise) const override {
    Verdict verdict;
    for (std::size_t i = 0; i < thresholds_.size(); ++i) {
      const auto ends =
          std::ranges::minmax_element(scores, {}, [&](const Scores& one) { return one[i]; });
      const double low = (*ends.min)[i];
      const double high = (*ends.max)[i];
      const auto by = [&](double more) {
        return high - low > thresholds_[i] + more && (!opposite_ || (low <= -more && high >= more));
      };
      verdict |= {by(0), by(noise_at(noise, std::max(-low, high), thresholds_[i]))};
    }
    return verdict;
  }

  // It widens the gap that is nearest to its threshold. At the seed all values are pushed, so that
  // the one that moves the most is found. Gaps are in the first value's unit.
  double objective(const Case& at_hand, const OutputGoal& goal,
                   std::vector<Term>& terms) const override {
    const auto& own = at_hand.scores[goal.target];
    const auto& reference = reference_of(at_hand, goal);
    const auto weight = [&](int i) { return thresholds_.front() / thresholds_[i]; };
    const auto gap = [&](int i) { return weight(i) * (double{own[i]} - reference[i]); };
    const int size = static_cast<int>(own.size());
    int widest = 0;
    for (int i = 1; i < size; ++i) widest = std::abs(gap(i)) > std::abs(gap(widest)) ? i : widest;
    const bool starts = own == at_hand.of_seed[goal.target] && (goal.rival > 0 || gap(widest) == 0);
    double sign = std::copysign(1, gap(widest));
    if (starts || size == 1) {
      const auto signs = first_signs(goal, own.size());
      for (int i = 0; i < size; ++i) pull_apart(at_hand, goal, i, signs[i] * weight(i), terms);
      if (size == 1) sign = signs.front();
    } else {
      pull_apart(at_hand, goal, widest, sign * weight(widest), terms);
    }
    return (1.1 * slack()) - (sign * gap(widest));
  }

  std::size_t rivals(const Scores& scores) const override { return 2 * scores.size(); }
  float slack() const override { return static_cast<float>(thresholds_.front()); }

 private:
  std::vector<double> thresholds_;
  bool opposite_;
};

}  // namespace

std::shared_ptr<const Comparison> compare_values(Options& options, const OracleContext& context) {
  return std::make_shared<Values>(options, context);
}

}  // namespace dxrun
