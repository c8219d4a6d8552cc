#include "engine/active_trial.hpp"

#include <algorithm>

namespace dxrun {

void TrialUpdate::add(const Trial& of, std::size_t position, Outcome outcome) {
  if (!of.budget.admits(tally, position, outcome.passes)) return;
  tally.add(outcome);
  std::ranges::move(outcome.findings, std::back_inserter(findings));
  std::ranges::move(outcome.additions, std::back_inserter(additions));
  std::ranges::move(outcome.raw_inputs, std::back_inserter(raw_inputs));
}

ActiveTrial::ActiveTrial(TrialResult& of, Calibrations& calibrations) : result{&of} {
  const auto& method = of.trial.method;
  of.guided.clear();
  if (!method.guide) return;
  for (const auto& model : of.trial.models) {
    auto& guide = guides.emplace_back(calibrations.start(method.guide, model));
    if (method.generator->counts_hits()) guide.count_hits();
    of.guided.push_back(guide.suite->score());
  }
}

bool ActiveTrial::finished() const {
  const auto& [trial, tally] = std::tie(result->trial, result->tally);
  return tally.seeds == trial.seeds->size() || tally.found >= trial.budget.findings ||
         trial.budget.passes - tally.passes < trial.least_passes() ||
         (trial.budget.coverage && result->guide_reached(*trial.budget.coverage));
}

void ActiveTrial::add(std::span<const Addition> additions) {
  for (const auto& [model, observation] : additions) guides.at(model).add(observation);
  for (std::size_t model = 0; !additions.empty() && model < guides.size(); ++model)
    result->guided[model] = guides[model].suite->score();
}

Task ActiveTrial::task(std::size_t position) const {
  const auto& trial = result->trial;
  return trial.task(position, guides, trial.budget.passes - result->tally.passes);
}

void ActiveTrial::end_round(TrialUpdate& update, std::size_t first_addition) {
  const auto& tally = result->tally = update.tally;
  add(std::span{update.additions}.subspan(first_addition));
  update.state = finished() ? TrialState::kFinished : TrialState::kUnderWay;
  update.guided = result->guided;
  update.curve.push_back(
      {tally.seeds, tally.steps, tally.found, tally.confirmed, result->guided_in_all().covered});
}

}  // namespace dxrun
