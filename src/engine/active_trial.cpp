#include "engine/active_trial.hpp"

#include <algorithm>

namespace dxrun {

void TrialUpdate::add(Outcome outcome) {
  tally.add(outcome);
  std::ranges::move(outcome.findings, std::back_inserter(findings));
  std::ranges::move(outcome.additions, std::back_inserter(additions));
  std::ranges::move(outcome.raw_inputs, std::back_inserter(raw_inputs));
}

ActiveTrial::ActiveTrial(TrialResult& of, Calibrations& calibrations) : result{&of} {
  const auto& method = of.trial.method;
  of.guided.clear();
  if (const auto* rules = method.generator->traits.corpus)
    corpus = std::make_unique<Corpus>(*rules);
  if (!method.guide) return;
  for (const auto& model : of.trial.models) {
    auto& guide = guides.emplace_back(calibrations.start(method.guide, model));
    if (method.generator->traits.counts_hits) guide.count_hits();
    of.guided.push_back(guide.suite->score());
  }
}

bool ActiveTrial::is_finished_at(const Tally& tally) const {
  const auto& trial = result->trial;
  return tally.searches() == trial.searches() ||
         (corpus && tally.seeds == trial.seeds->size() && corpus->is_exhausted()) ||
         tally.found >= trial.budget.findings || tally.steps >= trial.budget.steps ||
         trial.budget.passes - tally.passes < trial.least_passes() ||
         (trial.budget.coverage && result->guide_reached(*trial.budget.coverage));
}

void ActiveTrial::add(std::span<const Addition> additions) {
  bool added_coverage = false;
  for (const auto& [model, observation, change] : additions) {
    if (change.kind != CorpusChange::Kind::kNone) {
      corpus->apply(change, added_coverage);
      continue;
    }
    // An earlier search of the round may have covered the same.
    auto& guide = guides.at(model);
    const double before = corpus ? guide.suite->score().covered : 0;
    guide.add(observation);
    added_coverage = corpus && guide.suite->score().covered > before;
  }
  for (std::size_t model = 0; !additions.empty() && model < guides.size(); ++model)
    result->guided[model] = guides[model].suite->score();
}

Task ActiveTrial::task(std::size_t position) const {
  const auto& trial = result->trial;
  const auto& tally = result->tally;
  const auto allowance = trial.budget.passes - tally.passes;
  if (position < trial.seeds->size()) return trial.task(position, guides, allowance);
  const auto first = tally.searches();
  if (picks_.first != first)
    picks_ = {first, corpus->pick(trial.round_end(tally) - first,
                                  trial.rng.stream("picks").stream(first))};
  const auto entry = picks_.second.at(position - first);
  return {&trial.method,
          trial.data.get(),
          corpus->seed_of(entry),
          guides,
          trial.rng.stream("entries").stream(position),
          allowance,
          position,
          corpus.get(),
          entry};
}

void ActiveTrial::end_round(TrialUpdate& update, std::size_t first_addition) {
  add(std::span{update.additions}.subspan(first_addition));
  if (corpus) update.tally.queued = corpus->mutants();
  const auto before = std::exchange(result->tally, update.tally).searches();
  const auto& tally = result->tally;
  update.state = finished() ? TrialState::kFinished : TrialState::kUnderWay;
  update.guided = result->guided;
  // A fuzzer's rounds can be very many.
  constexpr std::size_t kSearchesPerPoint = 64;
  if (corpus && !finished() && before / kSearchesPerPoint == tally.searches() / kSearchesPerPoint)
    return;
  update.curve.push_back(
      {tally.seeds, tally.steps, tally.found, tally.confirmed, result->guided_in_all().covered});
}

}  // namespace dxrun
