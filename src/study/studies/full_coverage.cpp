#include <algorithm>

#include <fmt/format.h>

#include "study/analysis/suites.hpp"
#include "study/arms/arm_results.hpp"
#include "study/replication/claims.hpp"

namespace dxrun {
namespace {

class FullCoverage final : public Study {
 public:
  void prepare(Experiment& experiment, Options& options) const override {
    require_of_arms(experiment, options, "budget.coverage", "a goal, as in budget.coverage = 1.0",
                    [](const Arm& arm) { return arm.budget.coverage.has_value(); });
  }

  bool reads_inputs() const override { return false; }

  std::vector<Table> run(StudyContext& context) const override {
    const auto& experiment = context.experiment;
    const auto results = context.engine.run(experiment.trials());
    const auto arms =
        by_arm(experiment, results, {"generator.mode", "generator.target", "guide.threshold"});
    Table table{"full_coverage", "Effort until every model reaches the coverage goal"};
    Claims claims{experiment.published};
    for (const auto& group : arms) {
      const double goal = group.arm.budget.coverage.value_or(1);
      const auto if_reached = [&](auto Tally::* effort) {
        return group.sample([&](const auto& r) {
          return r.guide_reached(goal) ? static_cast<double>(r.tally.*effort) : kNoValue;
        });
      };
      const auto seeds = if_reached(&Tally::seeds);
      const auto reached = without_gaps(seeds).size();
      auto row = group.label +
                 Row{{"outcome", reached == 0
                                     ? "not reached"
                                     : fmt::format("reached in {} of {}", reached, seeds.size())}} +
                 mean_and_range("coverage", group.sample(percent_guided)) +
                 Row{{"steps", mean(if_reached(&Tally::steps))},
                     {"seconds", mean(if_reached(&Tally::seconds))}};
      if (const auto published = experiment.published.value(group.arm, "seconds")) {
        row.emplace_back("published_seconds", *published);
        claims.add(group.arm, {.text = "the search usually reaches full coverage",
                               .subject = describe(group.label),
                               .effect = "percent of repetitions",
                               .effects = group.sample(
                                   [&](const auto& r) { return r.guide_reached(goal) ? 100 : 0; }),
                               .needs = 50,
                               .published = 100,
                               .binary = true});
      }
      // A mean over the lucky repetitions alone must not pass for a match.
      table.add(row + mean_and_range("seeds", seeds) +
                compare(experiment.published, group.arm, "seeds", {},
                        reached == seeds.size() ? seeds : Sample{}));
    }
    table.notes = {
        "Steps, seconds and seeds are of the repetitions that reached the goal; coverage, in "
        "percent, is of all.",
        "Published seconds are from other hardware, and are not comparable."};
    finish_table(table, experiment, arms.front().label, "seeds");
    std::vector tables{table};
    claims.append_to(tables);
    return tables;
  }
};

}  // namespace

std::unique_ptr<Study> make_full_coverage(Options& /*options*/) {
  return std::make_unique<FullCoverage>();
}

}  // namespace dxrun
