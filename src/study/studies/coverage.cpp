#include "study/analysis/suites.hpp"
#include "study/outcomes/coverage_table.hpp"

namespace dxrun {
namespace {

// Unlike seed_coverage it counts the findings too, and makes no claim about few inputs.
class SuiteCoverage final : public Study {
 public:
  void prepare(Experiment& experiment, Options& options) const override {
    require_measure(experiment, options);
  }

  bool reads_inputs() const override { return false; }

  std::vector<Table> run(StudyContext& context) const override {
    const auto& experiment = context.experiment;
    const auto results = context.engine.run(experiment.trials());
    Table table{"suite_coverage", "Coverage by the seeds and findings"};
    const auto inputs = [](const TrialResult& r) { return r.tally.seeds + r.tally.found; };
    tabulate_coverage(
        table, experiment, by_arm(experiment, results, {}), kBoth,
        [&](const CoverageRow& row) { return Row{{"inputs", mean(row.group.sample(inputs))}}; });
    return {table};
  }
};

}  // namespace

std::unique_ptr<Study> make_coverage(Options& /*options*/) {
  return std::make_unique<SuiteCoverage>();
}

}  // namespace dxrun
