#include "search/attacks/portfolio.hpp"
#include "search/attacks/shifts.hpp"

namespace dxrun {
namespace {

class Auto final : public Generator {
 public:
  Auto(Options& options, const GeneratorContext& context)
      : passes_{read_passes(options, context, 300)},
        compares_values_{context.regression && context.models > 1} {}

  std::size_t models_per_gradient(const Constraint& constraint) const override {
    return constraint.largest_shift() ? 0 : (compares_values_ ? 2 : 1);
  }
  bool does_without_gradients() const override { return true; }
  Conditions conditions(const Constraint& constraint) const override {
    return constraint.largest_shift() ? Conditions{kWithOwnSteps} : Conditions{};
  }

  Routine search(Search& search) const override {
    search.limit_passes(passes_);
    if (const auto reach = search.constraint().largest_shift()) {
      co_await scan_shifts(search, *reach);
      co_return;
    }
    co_await search.evaluate(search.seed());
    Floats seen;
    co_await break_seed(search, seen);
    if (search.verdict().firm) co_await search.report(search.steps());
  }

 private:
  std::uint64_t passes_;
  bool compares_values_;
};

}  // namespace

std::unique_ptr<Generator> make_auto(Options& options, const GeneratorContext& context) {
  return std::make_unique<Auto>(options, context);
}

}  // namespace dxrun
