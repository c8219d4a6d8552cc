#include <numbers>

#include "search/search.hpp"
#include "search/vectors.hpp"

namespace dxrun {
namespace {

// Sound DeepXplore's walk, with noise of the same size in place of the gradient.
class RandomMoves final : public Generator {
 public:
  explicit RandomMoves(Options& options)
      : step_(options.number("step", 1, kPositive, "on the declared scale")),
        max_steps_{options.integer("max_steps", 50, kAtLeastOne, "steps for each seed")} {
    traits = {.models_per_gradient = 0};
  }

  Routine search(Search& search) const override {
    constexpr float kUnitRms = std::numbers::sqrt3_v<float>;
    auto rng = search.rng("moves");
    auto walk = search.start_walk();
    auto x = search.copy_of_seed();
    std::vector<float> valid = x;
    std::vector<float> noise(x.size());
    for (std::int64_t step = 1; step <= max_steps_; ++step) {
      for (auto& value : noise) value = rng.uniform(-kUnitRms, kUnitRms);
      to_feature_units(noise, search.space());
      walk(x, noise, step_ * search.space().unit);
      co_await search.evaluate_valid(x, valid);
      if (search.verdict().firm) {
        co_await search.report(step);
        co_return;
      }
    }
  }

 private:
  float step_;
  std::int64_t max_steps_;
};

}  // namespace

std::unique_ptr<Generator> make_random_moves(Options& options,
                                             const GeneratorContext& /*context*/) {
  return std::make_unique<RandomMoves>(options);
}

}  // namespace dxrun
