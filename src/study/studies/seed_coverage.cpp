#include "study/claims.hpp"
#include "study/suites.hpp"
#include "study/tables.hpp"

namespace dxrun {
namespace {

class SeedCoverage final : public Study {
 public:
  void prepare(Experiment& experiment, Options& options) const override {
    require_measure(experiment, options);
  }

  bool reads_inputs() const override { return false; }

  std::vector<Table> run(Lab& lab) const override {
    const auto& experiment = lab.experiment;
    const auto results = lab.engine.run(experiment.trials());
    Table table{"seed_coverage",
                "Percent covered by the seeds",
                {"A criterion that has no total is given as a count."}};
    Claims claims{experiment.published};
    Row label;
    for (const auto& group : by_arm(experiment, results, {"seeds.count"})) {
      for (std::size_t measure = 0; measure < group.arm.measures.size(); ++measure) {
        for (std::size_t model = 0; model < group.arm.models.size(); ++model) {
          const Row keys{{"criterion", group.arm.measures[measure].label},
                         {"model", group.trials.front().trial.models[model]->name}};
          const auto sample = group.sample([&](const TrialResult& result) {
            return coverage_of(result, measure, kSeeds, model);
          });
          label = group.label + keys;
          table.add(label + mean_and_range("coverage", sample) +
                    experiment.published.compare(group.arm, "coverage", keys, sample));
          if (const double published = experiment.published.number(group.arm, "coverage", keys);
              published < 50) {
            claims.add(group.arm, {.text = "a few inputs leave most neurons uncovered",
                                   .subject = describe(label),
                                   .effect = "percent uncovered",
                                   .effects = differences(Sample(sample.size(), 100), sample),
                                   .needs = 50,
                                   .published = 100 - published});
          }
        }
      }
    }
    finish_table(table, experiment, label, "coverage");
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
