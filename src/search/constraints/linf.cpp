#include <cmath>

#include "input/units.hpp"
#include "search/constraint.hpp"
#include "search/constraints/rules.hpp"

namespace dxrun {
namespace {

class Box final : public FreeWalk {
 public:
  Box(InputSpace space, double epsilon) : space_{std::move(space)} {
    for (std::size_t i = 0; i < (space_.is_table() ? space_.shape.size() : 1); ++i)
      radii_.push_back(in_data_units(space_, i, epsilon));
  }

  void confine(std::span<const float> seed, std::span<float> x) const override {
    for (std::size_t i = 0; i < x.size(); ++i) {
      const float radius = radii_[radii_.size() == 1 ? 0 : i];
      x[i] = std::clamp(x[i], seed[i] - radius, seed[i] + radius);
    }
    obey_rules(space_, seed, x);
  }

  bool allows_change() const { return std::ranges::max(radii_) > 0; }

 private:
  InputSpace space_;
  std::vector<float> radii_;  // one for all pixels, or one for each feature
};

}  // namespace

std::unique_ptr<Constraint> make_linf(Options& options, const ConstraintContext& context) {
  auto box = std::make_unique<Box>(
      context.space, options.number("epsilon", 0.1, kPositive,
                                    "the largest change of any element, on the declared scale"));
  if (!box->allows_change())
    options.reject("epsilon", "is less than one whole step, so nothing could change");
  return box;
}

}  // namespace dxrun
