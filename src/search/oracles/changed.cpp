#include <algorithm>
#include <cmath>

#include "search/oracle.hpp"

namespace dxrun {
namespace {

class Changed final : public Oracle {
 public:
  Changed(Options& options, const OracleContext& context)
      : Oracle{read_comparison(options, context)},
        has_classes_{context.output.has_classes()},
        spares_label_{context.output.fits_labels() && !context.counts_corrections} {}

  Verdict judge(const Case& at_hand) const override {
    Verdict verdict;
    for (std::size_t model = 0; model < at_hand.scores.size(); ++model) {
      const auto& scores = at_hand.scores[model];
      const auto changed =
          comparison->differ(std::vector{scores, at_hand.of_seed[model]}, at_hand.noise);
      if (!changed.fires) continue;
      const auto wrong = misses_label(scores, at_hand);
      verdict |= {wrong.fires, changed.firm && wrong.firm};
    }
    return verdict;
  }

  std::optional<int> spared_class(const Case& at_hand) const override {
    const auto classes = static_cast<double>(at_hand.scores.front().size());
    if (!spares_label_ || !has_classes_ || !(at_hand.truth >= 0 && at_hand.truth < classes))
      return std::nullopt;
    return static_cast<int>(at_hand.truth);
  }

 private:
  // Every answer does where the seed has no label, or where corrections count.
  Verdict misses_label(const Scores& scores, const Case& at_hand) const {
    if (const auto label = spared_class(at_hand)) {
      return {predicted_class(scores) != *label,
              std::ranges::max(scores) - scores[*label] >= at_hand.noise};
    }
    if (!spares_label_ || has_classes_ || std::isnan(at_hand.truth)) return {true, true};
    return comparison->differ(std::vector{scores, {static_cast<float>(at_hand.truth)}},
                              at_hand.noise);
  }

  bool has_classes_;
  bool spares_label_;
};

}  // namespace

std::unique_ptr<Oracle> make_changed(Options& options, const OracleContext& context) {
  return with_chosen_class(std::make_unique<Changed>(options, context), options, context);
}

}  // namespace dxrun
