#include <algorithm>

#include "search/oracle.hpp"

namespace dxrun {
namespace {

class Disagree final : public Oracle {
 public:
  Verdict judge(std::span<const Scores> scores,
                std::span<const Scores> /*of_seed*/) const override {
    const int first = predicted_class(scores.front());
    const bool agree = std::ranges::all_of(
        scores, [&](const Scores& model) { return predicted_class(model) == first; });
    if (agree || !std::ranges::all_of(scores, all_finite)) return {};
    return {.fires = true, .firm = !could_agree(scores)};
  }

  bool compares_models() const override { return true; }
};

}  // namespace

std::unique_ptr<Oracle> make_disagree(Options& /*options*/) { return std::make_unique<Disagree>(); }

}  // namespace dxrun
