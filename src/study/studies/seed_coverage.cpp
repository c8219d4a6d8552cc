#include "study/analysis/suites.hpp"
#include "study/outcomes/coverage_table.hpp"
#include "study/replication/claims.hpp"

namespace dxrun {
namespace {

class SeedCoverage final : public Study {
 public:
  void prepare(Experiment& experiment, Options& options) const override {
    require_measure(experiment, options);
  }

  bool reads_inputs() const override { return false; }

  std::vector<Table> run(StudyContext& context) const override {
    const auto& experiment = context.experiment;
    const auto results = context.engine.run(experiment.trials());
    Table table{"seed_coverage", "Percent covered by the seeds"};
    Claims claims{experiment.published};
    const auto claim = [&](const CoverageRow& row) {
      const auto& [group, keys, sample] = row;
      if (const double published = experiment.published.number(group.arm, "coverage", keys);
          published < 50) {
        claims.add(group.arm, {.text = "a few inputs leave most neurons uncovered",
                               .subject = describe(group.label + keys),
                               .effect = "percent uncovered",
                               .effects = differences(Sample(sample.size(), 100), sample),
                               .needs = 50,
                               .published = 100 - published});
      }
      return Row{};
    };
    tabulate_coverage(table, experiment, by_arm(experiment, results, {"seeds.count"}), kSeeds,
                      claim);
    std::vector tables{table};
    claims.append_to(tables);
    return tables;
  }
};

}  // namespace

std::unique_ptr<Study> make_seed_coverage(Options& /*options*/) {
  return std::make_unique<SeedCoverage>();
}

}  // namespace dxrun
