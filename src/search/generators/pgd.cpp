#include "search/constraints/box.hpp"
#include "search/objectives.hpp"
#include "search/vectors.hpp"

namespace dxrun {
namespace {

// Madry et al. 2018: steps along the sign of the loss's gradient, within a box around the seed.
// Without the random start it is Kurakin, Goodfellow and Bengio's basic iterative method.
class ProjectedGradient final : public Generator {
 public:
  ProjectedGradient(Options& options, const GeneratorContext& context)
      : epsilon_{
            options.number("epsilon", 0.3, kPositive, "the largest change, on the declared scale")},
        box_{context.space, epsilon_},
        max_steps_{options.integer("max_steps", 50, kAtLeastOne, "steps for each seed")},
        step_{options.number("step", 2.5 * epsilon_ / static_cast<double>(max_steps_), kPositive,
                             "by default 2.5 epsilon / max_steps")},
        target_{read_target(options, context, 0, "the index of the model whose loss is raised")},
        random_start_{
            options.flag("random_start", true, "the first step is noise of up to epsilon")},
        stops_early_{
            options.flag("stop_early", true, "end at the first finding, not the last step")} {
    require_a_grey_level(options, "epsilon", context.space, epsilon_ * context.space.unit);
    traits = {.usual_bound = UsualBound::kOwn,
              .conditions = random_start_ ? Conditions{} : Conditions{kWithSignSteps}};
  }

  Routine search(Search& search) const override {
    const int target = search.choose_target(target_);
    const auto unit = search.space().unit;
    auto walk = search.start_walk();
    auto x = search.copy_of_seed();
    std::vector<float> valid(x.size());
    std::vector<float> move(x.size());
    std::vector<Term> objective;
    for (std::int64_t step = 1; step <= max_steps_; ++step) {
      if (step == 1 && random_start_) {
        auto rng = search.rng("start");
        for (auto& value : move) value = rng.uniform(-1, 1);
        to_feature_units(move, search.space());
        walk(x, move, static_cast<float>(epsilon_ * unit));
      } else {
        objective.clear();
        add_loss(search, target, objective);
        co_await search.gradient(objective, move);
        take_signs(move, search.space());
        walk(x, move, static_cast<float>(step_ * unit));
      }
      project(search, x);
      co_await search.evaluate_valid(x, valid);
      if (search.verdict().firm && (stops_early_ || step == max_steps_)) {
        co_await search.report(step);
        co_return;
      }
    }
  }

 private:
  // Onto whole grey levels, so that rounding cannot leave the box. Pixels that must move together
  // are not held at the ends of the range, from where they would come back out of step.
  void project(const Search& search, std::span<float> x) const {
    box_.clamp(search.seed(), x);
    if (!search.constraint().largest_shift()) search.space().clip(x);
  }

  double epsilon_;
  Box box_;
  std::int64_t max_steps_;
  double step_;
  std::optional<std::int64_t> target_;
  bool random_start_;
  bool stops_early_;
};

}  // namespace

std::unique_ptr<Generator> make_pgd(Options& options, const GeneratorContext& context) {
  return std::make_unique<ProjectedGradient>(options, context);
}

}  // namespace dxrun
