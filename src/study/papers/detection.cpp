#include <algorithm>
#include <cmath>

#include "study/outcomes/preset.hpp"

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
  return to_vector(samples, without_gaps);
}

void prepare_detection(Experiment& experiment, Options& options) {
  require_classes(experiment, options);
  require_one_model(experiment, options);
  require_of_arms(
      experiment, options, "measure", "measures of surprise, and no others", [](const Arm& arm) {
        return !arm.measures.empty() && std::ranges::all_of(arm.measures, [](const Measure& m) {
          return m.setup->scores_inputs;
        });
      });
}

}  // namespace

std::unique_ptr<Study> make_detection(Options& options) {
  const double fitted = options.number("fitted", 0.1, {0, 0.5, true},
                                       "the share of the inputs that the detector is fitted on");
  const auto scan = [=](Engine& engine, const TrialResult& result, FindingStream& findings) {
    const auto& trial = result.trial;
    const auto clean = surprises(engine, trial, rows_of(*trial.data, searched_seeds(result)));
    const auto attacked =
        surprises(engine, trial, generated_inputs(result, budgeted_findings(result, findings)));
    Numbers aucs;
    for (std::size_t m = 0; m < clean.size(); ++m)
      aucs.push_back(detection_auc(clean[m], attacked[m], fitted));
    return aucs;
  };
  const Quantity auc{.name = "auc",
                     .meaning = "percent of the area under the ROC curve",
                     .kind = Quantity::Kind::kByMeasure};
  return make_preset(options, {from_scan(scan, {auc}), prepare_detection});
}

}  // namespace dxrun
