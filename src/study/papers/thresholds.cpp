#include "study/outcomes/preset.hpp"

namespace dxrun {
namespace {

constexpr auto kThreshold = "guide.threshold";

Numbers coverage_of_inputs(Engine& engine, const TrialResult& result, FindingStream& findings) {
  const auto inputs = generated_inputs(result, budgeted_findings(result, findings));
  Sample percentages;
  for (const auto& model : result.trial.models) {
    auto coverage = engine.calibrations().start(result.trial.method.guide, model);
    observe_all(engine.batchers(), model, {&coverage, 1}, inputs,
                [&](std::size_t, std::size_t, const Observation& seen) { coverage.add(seen); });
    percentages.push_back(100 * coverage.suite->score().share());
  }
  return {static_cast<double>(inputs.size()), mean(percentages)};
}

void prepare_thresholds(Experiment& experiment, Options& options) {
  require_of_arms(experiment, options, "guide.name", "nc as the guide",
                  [](const Arm& arm) { return arm.setting("guide.name") == "nc"; });
}

void claim_deepxplore_covers_more(const Outcomes& outcomes, Claims& claims, Table& /*table*/) {
  const auto& arms = outcomes.arms;
  const auto overall = [&](const std::vector<std::size_t>& set, const std::string& quantity) {
    return mean_by_repetition(
        to_vector(set, [&](auto i) { return outcomes.sample(quantity, arms[i]); }));
  };
  const auto published = [&](const std::vector<std::size_t>& set) {
    return mean(sample_over(set, [&](auto i) { return claims.published(arms[i].arm, "as_seen"); }));
  };
  const auto guided = [&](const auto& set) {
    return arms[set.front()].arm.setting("generator.name") == "deepxplore";
  };
  const auto sets = arms_along(outcomes.experiment.arms, kThreshold);
  for (const auto& ours : sets) {
    for (const auto& other : sets) {
      if (!guided(ours) || guided(other) || ours.size() != other.size()) continue;
      claims.add(
          arms[ours.front()].arm,
          {.text = "DeepXplore covers more than " + describe(arms[other.front()].label, kThreshold),
           .subject = describe(arms[ours.front()].label, kThreshold),
           .effect = "points gained, mean of the thresholds",
           .effects = differences(overall(ours, "generated_coverage"),
                                  overall(other, "generated_coverage")),
           .published = published(ours) - published(other),
           .comparable = overall(ours, "generated") == overall(other, "generated")});
    }
  }
}

}  // namespace

std::unique_ptr<Study> make_thresholds(Options& options) {
  const auto own = from_scan(
      coverage_of_inputs,
      {{"generated", "the findings within the budget, or the seeds where nothing is searched"},
       {"generated_coverage", "percent of the guide's items by exactly those, as valid inputs"}});
  return make_preset(options, {own, prepare_thresholds, claim_deepxplore_covers_more});
}

}  // namespace dxrun
