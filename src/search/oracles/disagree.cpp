#include <algorithm>
#include <cmath>

#include "search/oracle.hpp"

namespace dxrun {
namespace {

class Disagree final : public Oracle {
 public:
  Verdict judge(std::span<const Scores> scores) const override {
    const int first = predicted_class(scores.front());
    const bool agree = std::ranges::all_of(
        scores, [&](const Scores& model) { return predicted_class(model) == first; });
    if (agree || !std::ranges::all_of(scores, finite)) return {};
    for (std::size_t label = 0; label < scores.front().size(); ++label) {
      const auto could_win = [&](const Scores& model) {
        return std::ranges::max(model) - model[label] < kFloatNoise;
      };
      if (std::ranges::all_of(scores, could_win)) return {.fires = true, .firm = false};
    }
    return {.fires = true, .firm = true};
  }

 private:
  static bool finite(const Scores& model) {
    return std::ranges::all_of(model, [](float score) { return std::isfinite(score); });
  }
};

}  // namespace

std::unique_ptr<Oracle> make_disagree(Options& /*options*/) { return std::make_unique<Disagree>(); }

}  // namespace dxrun
