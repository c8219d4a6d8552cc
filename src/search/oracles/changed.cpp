#include <algorithm>

#include "search/oracle.hpp"

namespace dxrun {
namespace {

class Changed final : public Oracle {
 public:
  Verdict judge(std::span<const Scores> scores, std::span<const Scores> of_seed) const override {
    if (!std::ranges::all_of(scores, all_finite) || !std::ranges::all_of(of_seed, all_finite))
      return {};
    Verdict verdict;
    for (std::size_t model = 0; model < scores.size(); ++model) {
      if (predicted_class(scores[model]) == predicted_class(of_seed[model])) continue;
      verdict.fires = true;
      verdict.firm = verdict.firm || !could_agree(std::vector{scores[model], of_seed[model]});
    }
    return verdict;
  }

  bool compares_models() const override { return false; }
};

}  // namespace

std::unique_ptr<Oracle> make_changed(Options& /*options*/) { return std::make_unique<Changed>(); }

}  // namespace dxrun
