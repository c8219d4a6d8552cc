#include "search/constraint.hpp"

namespace dxrun {
namespace {

class Unconstrained final : public Constraint {
 public:
  Walk start(Rng /*rng*/) const override {
    return [](std::span<float> x, std::span<const float> gradient, float stride) {
      for (std::size_t i = 0; i < x.size(); ++i) x[i] += stride * gradient[i];
    };
  }
};

}  // namespace

std::unique_ptr<Constraint> make_unconstrained(Options& /*options*/,
                                               const ConstraintContext& /*context*/) {
  return std::make_unique<Unconstrained>();
}

}  // namespace dxrun
