#include <fmt/format.h>

#include "study/arms/arm_results.hpp"
#include "study/criteria/guided_runs.hpp"

namespace dxrun {
namespace {

// The search that reaches a budget of steps goes past it, so only one that ended short has less.
bool ran_out(const GuidedRun& run) {
  return std::ranges::any_of(run.trials, [](const TrialResult& result) {
    return result.tally.steps < result.trial.budget.steps;
  });
}

std::string verdict_of(const PairedTest& over_none, const PairedTest& over_placebo,
                       bool at_equal_cost) {
  if (!at_equal_cost) return "costs are not equal";
  if (over_none.has_too_few_pairs()) return "too few repetitions";
  if (over_none.shows(-1)) return "worse than no guide";
  if (!over_none.shows(1)) return "no difference is shown";
  return over_placebo.shows(1) ? "better than both controls" : "better than no guide only";
}

// Returns the guides that beat both controls.
std::vector<std::string> add_outcome(const GuideTests& tests, const Row& label,
                                     const std::function<Sample(const GuidedRun&)>& outcome,
                                     Table& table) {
  const auto& unguided = *tests.unguided;
  std::vector<Sample> over_none;
  std::vector<Sample> over_placebo;
  for (const auto& [run, placebo] : tests.guides) {
    over_none.push_back(differences(outcome(*run), outcome(unguided)));
    over_placebo.push_back(placebo != nullptr ? differences(outcome(*run), outcome(*placebo))
                                              : Sample{});
  }
  const auto add = [&](const GuidedRun& run, const Sample& first, const Sample& second,
                       const std::string& verdict) {
    table.add(label +
              Row{{"guide", run.guide()},
                  {"steps", mean(run.steps_taken())},
                  {"found", mean(outcome(run))}} +
              with_interval("over_no_guide", mean(first), confidence_interval(first)) +
              with_interval("over_placebo", mean(second), confidence_interval(second)) +
              Row{{"shown", verdict}});
  };
  add(unguided, {}, {}, "");
  const std::array tested{paired_tests(over_none), paired_tests(over_placebo)};
  std::vector<std::string> winners;
  for (std::size_t i = 0; const auto& pair : tests.guides) {
    const auto* run = pair.first;
    const auto* placebo = pair.second;
    const auto alike = [&](const GuidedRun& other) {
      return run->steps.empty() ? spent_alike(run->trials, other.trials)
                                : !ran_out(*run) && !ran_out(other);
    };
    const auto verdict = placebo == nullptr ? ""
                                            : verdict_of(tested[0][i], tested[1][i],
                                                         alike(unguided) && alike(*placebo));
    if (verdict == "better than both controls") winners.push_back(run->guide());
    add(*run, over_none[i], over_placebo[i], verdict);
    ++i;
  }
  return winners;
}

}  // namespace

Table guide_outcomes(std::span<const GuideFamily> families, std::span<const GuidedRun> runs,
                     std::vector<std::string>& sentences) {
  Table table{
      "guide_outcomes",
      "Seeds broken and kinds of fault, at equal passes and at equal steps",
      {"faults: the distinct triples of a model, its class for the seed and its class for a "
       "finding. What is shown does not ask whether coverage rose.",
       "Where equal passes gave steps within a twentieth of each other, one set of runs "
       "stands for both."}};
  for (const auto& family : families) {
    const GuideTests of_passes{family, runs, /*at_equal_steps=*/false};
    const GuideTests of_steps{family, runs, /*at_equal_steps=*/true};
    for (const auto* tests : {&of_passes, &of_steps}) {
      if (tests->unguided == nullptr) continue;
      const std::string equal =
          tests == &of_steps ? "steps"
                             : (of_steps.unguided != nullptr ? "passes" : "passes and steps");
      const auto winners = [&](const char* name, const auto& outcome) {
        const auto found = add_outcome(
            *tests, {{"arm", family.name}, {"equal", equal}, {"outcome", name}}, outcome, table);
        return found.empty() ? "none of the guides" : listed(found);
      };
      const auto in_seeds = winners("seeds_broken", &GuidedRun::broken);
      sentences.push_back(
          fmt::format("{}, at equal {}: both controls are beaten by {} in seeds broken, and by {} "
                      "in kinds of fault.",
                      family.name, equal, in_seeds, winners("faults", &GuidedRun::faults)));
    }
  }
  table.hints = {
      {"keys", "arm\nequal\noutcome\nguide"}, {"panels", "arm\nequal\noutcome"}, {"best", "found"}};
  return table;
}

}  // namespace dxrun
