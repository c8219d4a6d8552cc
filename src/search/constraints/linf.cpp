#include "search/constraint.hpp"
#include "search/constraints/box.hpp"

namespace dxrun {
namespace {

class Linf final : public FreeWalk {
 public:
  Linf(InputSpace space, Box box, double epsilon)
      : space_{std::move(space)}, box_{std::move(box)}, epsilon_{epsilon} {}

  std::optional<Radius> radius() const override { return Radius{Norm::kLinf, epsilon_}; }

  void confine(std::span<const float> seed, std::span<float> x) const override {
    box_.clamp(seed, x);
    obey_rules(space_, seed, x);
  }

 private:
  InputSpace space_;
  Box box_;
  double epsilon_;
};

}  // namespace

std::unique_ptr<Constraint> make_linf(Options& options, const ConstraintContext& context) {
  context.require_numbers(options);
  const double epsilon = options.number("epsilon", 0.1, kPositive,
                                        "the largest change of any element, on the declared scale");
  Box box{context.space, epsilon};
  if (!box.allows_change())
    options.reject("epsilon", "is less than one whole step, so nothing could change");
  return std::make_unique<Linf>(context.space, std::move(box), epsilon);
}

}  // namespace dxrun
