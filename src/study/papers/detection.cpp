#include <algorithm>
#include <cmath>

#include "study/analysis/suites.hpp"
#include "study/arms/arm_results.hpp"
#include "study/replication/verdict.hpp"

namespace dxrun {
namespace {

// A logistic regression on one score ranks by that score, upward or downward as the two means lie.
// So fitting it decides only the direction.
double detection_auc(Sample clean, Sample attacked, double fitted_share) {
  const auto take_fitted = [&](Sample& sample) {
    const auto count =
        std::max<std::ptrdiff_t>(1, std::lround(fitted_share * static_cast<double>(sample.size())));
    const double centre = mean({sample.begin(), sample.begin() + count});
    sample.erase(sample.begin(), sample.begin() + count);
    return centre;
  };
  if (clean.size() < 2 || attacked.size() < 2) return kNoValue;
  const bool upward = take_fitted(attacked) >= take_fitted(clean);
  return 100 * (upward ? a12(attacked, clean) : a12(clean, attacked));
}

// [measure][input], without the inputs that have no score.
std::vector<Sample> surprises(Engine& engine, const Trial& trial, const Dataset& inputs) {
  std::vector<ModelCoverage> coverages;
  for (const auto& measure : trial.measuring.measures)
    coverages.push_back(engine.calibrations().start(measure.setup, trial.models.front()));
  std::vector<Sample> samples(coverages.size());
  observe_all(engine.batchers(), trial.models.front(), coverages, inputs,
              [&](std::size_t /*row*/, std::size_t m, const Observation& seen) {
                samples[m].push_back(seen.surprise);
              });
  for (auto& sample : samples) sample = without_gaps(sample);
  return samples;
}

class Detection final : public Study {
 public:
  explicit Detection(Options& options)
      : fitted_share_{options.number("fitted", 0.1, {0, 0.5, true},
                                     "the share of the inputs that the detector is fitted on")} {}

  void prepare(Experiment& experiment, Options& options) const override {
    require_classes(experiment, options);

    require_of_arms(experiment, options, "models", "one model, as in models = [0]",
                    [](const Arm& arm) { return arm.models.size() == 1; });
    require_of_arms(
        experiment, options, "measure", "measures of surprise, and no others", [](const Arm& arm) {
          return !arm.measures.empty() && std::ranges::all_of(arm.measures, [](const Measure& m) {
            return m.setup->scores_inputs;
          });
        });
  }

  std::vector<Table> run(StudyContext& context) const override {
    const auto& experiment = context.experiment;
    const auto results = context.engine.run(experiment.trials());
    const auto aucs =
        analyse(context, results, [&](const TrialResult& result, FindingStream& findings) {
          const auto& trial = result.trial;
          const auto clean =
              surprises(context.engine, trial,
                        rows_of(*trial.data, std::span{*trial.seeds}.first(result.tally.seeds)));
          const auto attacked = surprises(
              context.engine, trial, generated_inputs(result, budgeted_findings(result, findings)));
          Numbers numbers;
          for (std::size_t m = 0; m < clean.size(); ++m)
            numbers.push_back(detection_auc(clean[m], attacked[m], fitted_share_));
          return numbers;
        });
    Table table{"detection", "ROC-AUC in percent of telling findings from seeds by their surprise"};
    Row label;
    for (const auto& group : by_arm(experiment, results, {})) {
      for (std::size_t m = 0; m < group.arm.measures.size(); ++m) {
        label = group.label + Row{{"criterion", group.arm.measures[m].label}};
        const auto sample =
            group.sample([&](const TrialResult& result) { return aucs[result.index][m]; });
        table.add(label +
                  Row{{"seeds", mean(group.sample(&Tally::seeds))},
                      {"found", mean(group.sample(&Tally::found))}} +
                  mean_and_range("auc", sample) +
                  compare(experiment.published, group.arm, "auc", label, sample));
      }
    }
    finish_table(table, experiment, label, "auc");
    return {table};
  }

 private:
  double fitted_share_;
};

}  // namespace

std::unique_ptr<Study> make_detection(Options& options) {
  return std::make_unique<Detection>(options);
}

}  // namespace dxrun
