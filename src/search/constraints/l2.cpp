#include <cmath>

#include "search/constraint.hpp"

namespace dxrun {
namespace {

class Ball final : public FreeWalk {
 public:
  Ball(InputSpace space, double epsilon)
      : space_{std::move(space)}, radius_{epsilon * space_.unit} {}

  std::optional<Radius> radius() const override { return Radius{Norm::kL2, radius_ / space_.unit}; }

  // Rounding can lead out of the ball again, so the change shrinks until it does not.
  void confine(std::span<const float> seed, std::span<float> x) const override {
    obey_rules(space_, seed, x);
    std::vector<float> valid(x.size());
    double shrink = std::min(1.0, radius_ / length(seed, x));
    for (double extra = 1e-3; !std::isnan(shrink); extra = std::min(2 * extra, 0.25)) {
      for (std::size_t i = 0; shrink < 1 && i < x.size(); ++i)
        x[i] = static_cast<float>(seed[i] + (shrink * (x[i] - seed[i])));
      space_.make_valid(x, valid);
      const double rounded = length(seed, valid);
      if (rounded <= radius_) return;
      shrink = std::min(std::sqrt(radius_ / rounded), 1 - extra);
    }
  }

 private:
  double length(std::span<const float> seed, std::span<const float> x) const {
    double squares = 0;
    for (std::size_t i = 0; i < x.size(); ++i) {
      const double change = space_.distance(i, seed[i], x[i]);
      squares += change * change;
    }
    return std::sqrt(squares);
  }

  InputSpace space_;
  double radius_;
};

}  // namespace

std::unique_ptr<Constraint> make_l2(Options& options, const ConstraintContext& context) {
  context.require_numbers(options);
  const double epsilon = options.number("epsilon", 1, kPositive,
                                        "the largest Euclidean distance, on the declared scale");
  require_a_grey_level(options, "epsilon", context.space, epsilon * context.space.unit);
  return std::make_unique<Ball>(context.space, epsilon);
}

}  // namespace dxrun
