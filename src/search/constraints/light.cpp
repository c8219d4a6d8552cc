#include <algorithm>
#include <cmath>
#include <limits>

#include "search/constraint.hpp"
#include "search/vectors.hpp"

namespace dxrun {
namespace {

class Light final : public Constraint {
 public:
  Light(bool by_sign, double gain, double limit) : by_sign_{by_sign}, gain_{gain}, limit_{limit} {}

  std::optional<double> largest_shift() const override { return limit_; }

  Walk start(Rng /*rng*/) const override {
    return [this, shift = 0.0](std::span<float> x, std::span<const float> gradient,
                               float stride) mutable {
      const double mean = mean_of(gradient);
      const double direction = by_sign_ && mean != 0 ? std::copysign(1.0, mean) : mean;
      const double before = on_grid(shift);
      shift = std::clamp(shift + (stride * gain_ * direction), -limit_, limit_);
      const auto change = static_cast<float>(on_grid(shift) - before);
      for (auto& value : x) value += change;
    };
  }

 private:
  // A pixel plus a multiple of 2^-12 is exact in a float, so all pixels later round the same way.
  static double on_grid(double shift) { return std::round(shift * 0x1p12) * 0x1p-12; }

  bool by_sign_;
  double gain_;
  double limit_;  // in grey levels
};

}  // namespace

std::unique_ptr<Constraint> make_light(Options& options, const ConstraintContext& context) {
  context.require_images(options);
  const double gain = options.number("gain", 1, kPositive, "a factor on each step");
  options.mark_idle(kWithOwnSteps, {"gain"});
  const auto share = options.number_or(
      "none", "max_shift", context.mode == Mode::kSound ? std::optional{0.5} : std::nullopt,
      {0, 1, true}, "the largest shift, as a share of the range (sound mode's default)");
  // Whole grey levels, so that rounding cannot carry a shift past its limit.
  const double limit = share ? std::floor(*share * (InputSpace::kHigh - InputSpace::kLow))
                             : std::numeric_limits<double>::infinity();
  require_a_grey_level(options, "max_shift", context.space, limit);
  // The paper moves by +1 or -1; the authors' code by the mean itself.
  return std::make_unique<Light>(context.mode == Mode::kPaper, gain, limit);
}

}  // namespace dxrun
