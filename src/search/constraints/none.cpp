#include "search/constraint.hpp"

namespace dxrun {

std::unique_ptr<Constraint> make_unconstrained(Options& /*options*/,
                                               const ConstraintContext& /*context*/) {
  return std::make_unique<FreeWalk>();
}

}  // namespace dxrun
