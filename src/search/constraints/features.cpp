#include <algorithm>
#include <cmath>

#include "search/constraint.hpp"

namespace dxrun {
namespace {

// DeepXplore's rules for PDF features, and with `by_sign` for an app's: each binary feature that
// may be added, and whose gradient is positive, is added at once.
class Features final : public FreeWalk {
 public:
  Features(InputSpace space, bool by_sign) : space_{std::move(space)}, by_sign_{by_sign} {}

  Walk start(Rng /*rng*/) const override {
    return [this](std::span<float> x, std::span<const float> gradient, float stride) {
      for (std::size_t i = 0; i < x.size(); ++i) {
        // Without a branch on the sign, which no CPU can predict.
        const float lowest = space_.change(i) == Feature::Change::kFree ? -INFINITY : 0;
        const float allowed = std::max(gradient[i], lowest);
        x[i] +=
            stride * (by_sign_ && allowed != 0 ? std::copysign(space_.scale(i), allowed) : allowed);
      }
    };
  }

  void confine(std::span<const float> seed, std::span<float> x) const override {
    obey_rules(space_, seed, x);
  }
  Conditions conditions() const override {
    return by_sign_ ? Conditions{kWithSignsOnly} : Conditions{};
  }

 private:
  InputSpace space_;
  bool by_sign_;
};

}  // namespace

std::unique_ptr<Constraint> make_features(Options& options, const ConstraintContext& context) {
  takes_only({InputKind::kTable, InputKind::kTensor}, context.space, options);
  const bool by_sign =
      options.flag("by_sign", false, "move each feature a whole step, by its gradient's sign");
  options.mark_idle(kWithOwnSteps, {"by_sign"});
  options.mark_idle(kWithSignSteps, {"by_sign"});
  return std::make_unique<Features>(context.space, by_sign);
}

}  // namespace dxrun
