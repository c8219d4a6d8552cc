#include "search/attacks/portfolio.hpp"
#include "search/attacks/shifts.hpp"

namespace dxrun {
namespace {

class Auto final : public Generator {
 public:
  explicit Auto(const GeneratorContext& context) {
    traits = {.models_per_gradient = !context.output.is_discrete() && context.models > 1 ? 2U : 1U,
              .works_without_gradients = true,
              .usual_passes = 300};
  }

  void fit(Options& /*options*/, const ArmContext& arm) override {
    if (!arm.constraint.largest_shift()) return;
    traits.models_per_gradient = 0;
    traits.conditions = {kWithOwnSteps};
  }

  Routine search(Search& search) const override {
    if (const auto reach = search.constraint().largest_shift()) {
      co_await scan_shifts(search, *reach);
      co_return;
    }
    Floats seen;
    co_await break_seed(search, seen);
    if (search.verdict().firm) co_await search.report(search.steps());
  }
};

}  // namespace

std::unique_ptr<Generator> make_auto(Options& /*options*/, const GeneratorContext& context) {
  return std::make_unique<Auto>(context);
}

}  // namespace dxrun
