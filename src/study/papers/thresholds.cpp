#include <algorithm>

#include "study/analysis/suites.hpp"
#include "study/arms/arm_results.hpp"
#include "study/replication/claims.hpp"

namespace dxrun {
namespace {

constexpr auto kThreshold = "guide.threshold";

// How many inputs the trial generated, and the percentage that they cover, mean of the models.
Numbers coverage_of_inputs(Engine& engine, const TrialResult& result,
                           std::span<const Finding> findings) {
  const auto inputs = generated_inputs(result, findings);
  Sample percentages;
  for (const auto& model : result.trial.models) {
    auto coverage = engine.calibrations().start(result.trial.method.guide, model);
    observe_all(engine.batchers(), model, {&coverage, 1}, inputs,
                [&](std::size_t, std::size_t, const Observation& seen) { coverage.add(seen); });
    percentages.push_back(100 * coverage.suite->score().share());
  }
  return {static_cast<double>(inputs.size()), mean(percentages)};
}

class Thresholds final : public Study {
 public:
  void prepare(Experiment& experiment, Options& options) const override {
    require_of_arms(experiment, options, "guide.name", "nc as the guide",
                    [](const Arm& arm) { return arm.setting("guide.name") == "nc"; });
  }

  std::vector<Table> run(StudyContext& context) const override {
    const auto& experiment = context.experiment;
    const auto results = context.engine.run(experiment.trials());
    const auto numbers =
        analyse(context, results, [&](const auto& result, FindingStream& findings) {
          return coverage_of_inputs(context.engine, result, budgeted_findings(result, findings));
        });
    const auto inputs = [&](const TrialResult& result) { return numbers[result.index][0]; };
    const auto coverage = [&](const TrialResult& result) { return numbers[result.index][1]; };
    const auto arms = by_arm(experiment, results, {kThreshold});
    Table table{"thresholds", "Percent covered by each generator's inputs"};
    for (const auto& group : arms) {
      const auto as_seen = group.sample(percent_guided);
      table.add(group.label + mean_and_range("inputs", group.sample(inputs)) +
                mean_and_range("coverage", group.sample(coverage)) +
                mean_and_range("as_seen", as_seen) +
                compare(experiment.published, group.arm, "coverage", {}, as_seen));
    }
    table.notes = {"coverage is by exactly those inputs, as valid images; the claims rest on it.",
                   "as_seen is the authors' bookkeeping: unclipped inputs, and also seeds that "
                   "already differ."};
    table.hints = {{"x", column_for(kThreshold)}, {"y", "coverage\nas_seen"}};
    finish_table(table, experiment, arms.front().label, "as_seen");

    const auto overall = [&](const std::vector<std::size_t>& set, const auto& of) {
      std::vector<Sample> samples;
      for (const auto i : set) samples.push_back(arms[i].sample(of));
      return mean_by_repetition(samples);
    };
    const auto published = [&](const std::vector<std::size_t>& set) {
      Sample values;
      for (const auto i : set)
        values.push_back(experiment.published.number(arms[i].arm, "coverage"));
      return mean(values);
    };
    const auto guided = [&](const auto& set) {
      return arms[set.front()].arm.setting("generator.name") == "deepxplore";
    };
    Claims claims{experiment.published};
    const auto sets = arms_along(experiment.arms, kThreshold);
    for (const auto& ours : sets) {
      for (const auto& baseline : sets) {
        if (!guided(ours) || guided(baseline) || ours.size() != baseline.size()) continue;
        claims.add(arms[ours.front()].arm,
                   {.text = "DeepXplore covers more than " +
                            describe(arms[baseline.front()].label, kThreshold),
                    .subject = describe(arms[ours.front()].label, kThreshold),
                    .effect = "points gained, mean of the thresholds",
                    .effects = differences(overall(ours, coverage), overall(baseline, coverage)),
                    .published = published(ours) - published(baseline),
                    .comparable = overall(ours, inputs) == overall(baseline, inputs)});
      }
    }
    std::vector tables{table};
    claims.append_to(tables);
    return tables;
  }
};

}  // namespace

std::unique_ptr<Study> make_thresholds(Options& /*options*/) {
  return std::make_unique<Thresholds>();
}

}  // namespace dxrun
