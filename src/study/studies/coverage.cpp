#include "study/suites.hpp"
#include "study/tables.hpp"

namespace dxrun {
namespace {

// Unlike seed_coverage it counts the findings too, and makes no claim about few inputs.
class SuiteCoverage final : public Study {
 public:
  void prepare(Experiment& experiment, Options& options) const override {
    require_measure(experiment, options);
  }

  bool reads_inputs() const override { return false; }

  std::vector<Table> run(Lab& lab) const override {
    const auto& experiment = lab.experiment;
    const auto results = lab.engine.run(experiment.trials());
    Table table{"suite_coverage",
                "Coverage by the seeds and findings",
                {"In percent of the items, or as a count where a criterion has no total."}};
    Row label;
    for (const auto& group : by_arm(experiment, results, {})) {
      const double inputs =
          mean(group.sample([](const auto& r) { return r.tally.seeds + r.tally.found; }));
      for (std::size_t m = 0; m < group.arm.measures.size(); ++m) {
        for (std::size_t model = 0; model < group.arm.models.size(); ++model) {
          const Row keys{{"criterion", group.arm.measures[m].label},
                         {"model", group.trials.front().trial.models[model]->name}};
          const auto sample = group.sample(
              [&](const TrialResult& result) { return coverage_of(result, m, kBoth, model); });
          label = group.label + keys;
          table.add(label + Row{{"inputs", inputs}} + mean_and_range("coverage", sample) +
                    experiment.published.compare(group.arm, "coverage", keys, sample));
        }
      }
    }
    finish_table(table, experiment, label, "coverage");
    return {table};
  }
};

}  // namespace

std::unique_ptr<Study> make_coverage(Options& /*options*/) {
  return std::make_unique<SuiteCoverage>();
}

}  // namespace dxrun
