#include "search/constraint.hpp"
#include "search/constraints/box.hpp"
#include "search/constraints/rules.hpp"

namespace dxrun {
namespace {

class Linf final : public FreeWalk {
 public:
  Linf(InputSpace space, Box box) : space_{std::move(space)}, box_{std::move(box)} {}

  void confine(std::span<const float> seed, std::span<float> x) const override {
    box_.clamp(seed, x);
    obey_rules(space_, seed, x);
  }

 private:
  InputSpace space_;
  Box box_;
};

}  // namespace

std::unique_ptr<Constraint> make_linf(Options& options, const ConstraintContext& context) {
  Box box{context.space,
          options.number("epsilon", 0.1, kPositive,
                         "the largest change of any element, on the declared scale")};
  if (!box.allows_change())
    options.reject("epsilon", "is less than one whole step, so nothing could change");
  return std::make_unique<Linf>(context.space, std::move(box));
}

}  // namespace dxrun
