#include <algorithm>
#include <cmath>

#include "search/oracle.hpp"

namespace dxrun {
namespace {

// With `opposite_signs` and a threshold of 0.2, this is DeepXplore's oracle for steering angles.
class Gap final : public Oracle {
 public:
  Gap(Options& options, const OracleContext& context)
      : threshold_{options.number("threshold", 0.2, kPositive, "in the models' own unit")},
        against_{options.choice("against", "models", {"models", "seed", "truth"},
                                "what a model's value is compared with")},
        opposite_{
            options.flag("opposite_signs", false, "the values must not all be on one side of 0")} {
    if (!context.regression.value_or(true))
      options.reject("name", "compares values, but the models give classes; use \"disagree\"");
  }

  Verdict judge(const Case& at_hand) const override {
    const auto& scores = at_hand.scores;
    Verdict verdict;
    for (std::size_t model = 0; model < scores.size(); ++model) {
      const double value = scores[model][0];
      if (against_ == "truth") verdict |= apart(value, at_hand.truth, at_hand.noise);
      if (against_ == "seed") verdict |= apart(value, at_hand.of_seed[model][0], at_hand.noise);
      for (std::size_t other = 0; against_ == "models" && other < model; ++other)
        verdict |= apart(value, scores[other][0], at_hand.noise);
    }
    return verdict;
  }
  bool compares_models() const override { return against_ == "models"; }
  bool needs_truth() const override { return against_ == "truth"; }
  float slack() const override { return static_cast<float>(threshold_); }

 private:
  Verdict apart(double a, double b, double float_noise) const {
    const auto [low, high] = std::minmax(a, b);
    const auto by = [&](double noise) {
      return high - low > threshold_ + noise && (!opposite_ || (low <= -noise && high >= noise));
    };
    // Float noise grows with the values.
    return {by(0), by(float_noise * std::max({1.0, -low, high}))};
  }

  double threshold_;
  std::string against_;
  bool opposite_;
};

}  // namespace

std::unique_ptr<Oracle> make_gap(Options& options, const OracleContext& context) {
  return std::make_unique<Gap>(options, context);
}

}  // namespace dxrun
