#include <set>

#include "base/sha256.hpp"
#include "study/analysis/suites.hpp"
#include "study/arms/arm_results.hpp"
#include "study/replication/verdict.hpp"

namespace dxrun {
namespace {

// Distinct confirmed findings, and the seeds that have any.
Numbers count_errors(const TrialResult& /*result*/, FindingStream& findings) {
  std::set<std::string> inputs;
  std::set<std::uint32_t> seeds;
  while (const auto* finding = findings.next()) {
    if (finding->step == 0 || !finding->confirmed) continue;
    inputs.insert(Sha256{}.add(finding->input).hex());
    seeds.insert(finding->seed);
  }
  return {static_cast<double>(inputs.size()), static_cast<double>(seeds.size())};
}

// DeepHunter's Tables 3 to 5.
class Fuzzing final : public Study {
 public:
  void prepare(Experiment& experiment, Options& options) const override {
    require_guide(experiment, options);
  }

  std::vector<Table> run(StudyContext& context) const override {
    const auto& experiment = context.experiment;
    const auto results = context.engine.run(experiment.trials());
    const auto errors = analyse(context, results, count_errors);
    const auto arms =
        by_arm(experiment, results, {"generator.mode", "generator.strategy", "guide.name"});
    const auto table_of = [&](Table table, const std::string& quantity, const auto& of) {
      for (const auto& group : arms) {
        const auto sample = group.sample(of);
        table.add(group.label + Row{{"queued", mean(group.sample(&Tally::queued))}} +
                  mean_and_range(quantity, sample) +
                  compare(experiment.published, group.arm, quantity, {}, sample));
      }
      table.notes.emplace_back("queued: mutants that joined the corpus.");
      finish_table(table, experiment, arms.front().label, quantity);
      return table;
    };
    return {table_of({"fuzzing_coverage", "Percent of the guide's items that the search covered"},
                     "coverage", percent_guided),
            table_of({"unique_errors", "Confirmed findings with distinct pixels"}, "errors",
                     [&](const TrialResult& result) { return errors[result.index][0]; }),
            table_of({"seeds_with_error", "Seeds with a confirmed finding"}, "seeds_with_error",
                     [&](const TrialResult& result) { return errors[result.index][1]; })};
  }
};

}  // namespace

std::unique_ptr<Study> make_fuzzing(Options& /*options*/) { return std::make_unique<Fuzzing>(); }

}  // namespace dxrun
