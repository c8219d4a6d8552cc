#include "search/constraints/patch.hpp"

namespace dxrun {
namespace {

class Blackout final : public Constraint {
 public:
  Blackout(Patch patch, bool keeps_gradient) : patch_{patch}, keeps_gradient_{keeps_gradient} {}

  Walk start(Rng rng) const override {
    const auto step = [this](std::span<float> x, std::span<const float> gradient, float stride,
                             Rng& draws) {
      const auto patch = patch_.anywhere(draws);
      double total = 0;
      patch.for_each([&](std::size_t i) { total += gradient[i]; });
      if (total >= 0) return;
      patch.for_each(
          [&](std::size_t i) { x[i] += keeps_gradient_ ? stride * gradient[i] : -stride; });
    };
    return {step, rng};
  }

  Conditions conditions() const override {
    return keeps_gradient_ ? Conditions{} : Conditions{kWithSignsOnly};
  }

 private:
  Patch patch_;
  bool keeps_gradient_;
};

}  // namespace

std::unique_ptr<Constraint> make_blackout(Options& options, const ConstraintContext& context) {
  context.require_images(options);
  // The paper keeps the patch's own gradient; the authors' code darkens it evenly.
  return std::make_unique<Blackout>(Patch::read(options, context.space.shape, 6),
                                    context.mode == Mode::kPaper);
}

}  // namespace dxrun
