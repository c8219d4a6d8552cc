#include <algorithm>
#include <array>
#include <cmath>

#include "search/attacks/random_search.hpp"

namespace dxrun {
namespace {

// Andriushchenko et al. 2020 for L-infinity, as AutoAttack runs it.
class Square final : public Generator {
 public:
  Square(Options& options, const GeneratorContext& context)
      : first_share_{
            options.number("share", 0.8, {0, 1, true}, "p: of the input, in the first squares")},
        target_{
            read_target(options, context, 0, "the index of the model whose margin is lowered")} {
    traits = {.needs_classes = true,
              .default_constraint = "linf",
              .models_per_gradient = 0,
              .usual_passes = 1,
              .usual_inputs = 5002,
              .conditions = {kWithOwnSteps}};
  }

  void fit(Options& options, const ArmContext& arm) override {
    if (const auto radius = arm.constraint.radius(); !radius || radius->norm != Norm::kLinf)
      options.reject("name", "takes its radius from the constraint \"linf\"");
  }

  Routine search(Search& search) const override {
    constexpr std::array kHalvings{10, 50, 200, 500, 1000, 2000, 4000, 6000, 8000};
    RandomSearch squares{search, {search.choose_target(target_)}, 0, /*wanders=*/false};
    Floats seen;
    co_await squares.start_with_stripes(seen);
    for (std::int64_t query = 0; !search.verdict().firm && !squares.is_stuck(); ++query) {
      const auto halvings = std::ranges::lower_bound(kHalvings, query) - kHalvings.begin();
      co_await squares.try_move(std::ldexp(first_share_, -static_cast<int>(halvings)), seen);
    }
    if (search.verdict().firm) co_await search.report(search.steps());
  }

 private:
  double first_share_;
  std::optional<std::int64_t> target_;
};

}  // namespace

std::unique_ptr<Generator> make_square(Options& options, const GeneratorContext& context) {
  return std::make_unique<Square>(options, context);
}

}  // namespace dxrun
