#include "search/objectives.hpp"
#include "search/vectors.hpp"

namespace dxrun {
namespace {

// Climbs the first model's loss until the oracle fires.
class Climb final : public Generator {
 public:
  explicit Climb(Options& options)
      : step_{static_cast<float>(options.number("step", 0.05, kPositive, "on the declared scale"))},
        max_steps_{options.integer("max_steps", 20, kAtLeastOne, "steps for each seed")} {}

  Routine search(Search& search) const override {
    const auto& space = search.space();
    const auto walk = search.start_walk();  // moves as the constraint allows
    std::vector<float> x{search.seed().begin(), search.seed().end()};
    std::vector<float> gradient(x.size());
    co_await search.evaluate(search.seed());
    for (std::int64_t step = 0; step < max_steps_ && !search.verdict().firm; ++step) {
      std::vector<Term> objective;
      add_loss(search, /*model=*/0, objective);
      co_await search.gradient(objective, gradient);
      normalise(gradient, space);
      walk(x, gradient, step_ * space.unit);
      space.make_valid(x, x);
      co_await search.evaluate(x);
    }
    if (search.verdict().firm) co_await search.report(search.steps());
  }

 private:
  float step_;
  std::int64_t max_steps_;
};

}  // namespace

std::unique_ptr<Generator> make_climb(Options& options, const GeneratorContext& /*context*/) {
  return std::make_unique<Climb>(options);
}

}  // namespace dxrun
