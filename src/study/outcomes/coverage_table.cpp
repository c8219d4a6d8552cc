#include "study/outcomes/coverage_table.hpp"

#include "study/replication/verdict.hpp"

namespace dxrun {

void tabulate_coverage(Table& table, const Experiment& experiment,
                       std::span<const ArmResults> groups, SuiteKind suite,
                       const std::function<Row(const CoverageRow&)>& more) {
  table.notes = {"In percent of the items, or as a count where a criterion has no total."};
  Row label;
  for (const auto& group : groups) {
    for (std::size_t measure = 0; measure < group.arm.measures.size(); ++measure) {
      for (std::size_t model = 0; model < group.arm.models.size(); ++model) {
        const Row keys{{"criterion", group.arm.measures[measure].label},
                       {"model", group.trials.front().trial.models[model]->name}};
        const auto sample = group.sample(
            [&](const TrialResult& result) { return coverage_of(result, measure, suite, model); });
        label = group.label + keys;
        table.add(label + more({group, keys, sample}) + mean_and_range("coverage", sample) +
                  compare(experiment.published, group.arm, "coverage", keys, sample));
      }
    }
  }
  finish_table(table, experiment, label, "coverage");
}

}  // namespace dxrun
