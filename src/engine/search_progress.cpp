#include "engine/search_progress.hpp"

#include <algorithm>
#include <cmath>

namespace dxrun {
namespace {

bool has_seeds(const TrialResult& result) { return !result.trial.seeds->empty(); }

// How far it is toward the nearest of its limits.
double share_done(const TrialResult& result) {
  const auto& [trial, tally] = std::tie(result.trial, result.tally);
  if (result.state == TrialState::kFinished || trial.seeds->empty()) return 1;
  return std::max({ratio(tally.searches(), trial.searches()),
                   ratio(tally.passes, trial.budget.passes), ratio(tally.steps, trial.budget.steps),
                   ratio(tally.found, trial.budget.findings)});
}

}  // namespace

SearchProgress::SearchProgress(std::span<const TrialResult> stage, ProgressListener listener,
                               bool searches)
    : stage_{stage},
      listener_{std::move(listener)},
      searches_{searches && std::ranges::any_of(stage, has_seeds)} {
  auto progress = sum();
  progress.replayed = progress.done > 0;
  if (searches_) listener_(progress);
}

// Budgets end trials early, so the total is projected from how far the trials have come.
Progress SearchProgress::sum() const {
  Progress progress{"searching", "seeds"};
  double offered = 0;
  double left = 0;
  for (const auto& result : stage_) {
    progress.done += result.tally.searches();
    if (result.trial.method.generator->traits.corpus != nullptr) progress.unit = "seeds and picks";
    progress.steps += result.tally.steps;
    progress.found += result.tally.found;
    offered += static_cast<double>(result.trial.seeds->size());
    left += (1 - share_done(result)) * static_cast<double>(result.trial.seeds->size());
  }
  const double to_come =
      left < offered ? left * static_cast<double>(progress.done) / (offered - left) : left;
  progress.total =
      progress.done + std::max<std::uint64_t>(std::llround(to_come), 1);  // until all have finished
  return progress;
}

void SearchProgress::update(std::size_t jobs_done) {
  constexpr double kSecondsBetween = 0.1;
  jobs_left_ -= jobs_done;
  while (finished_ < stage_.size() && stage_[finished_].state == TrialState::kFinished) ++finished_;
  if (finished_ < stage_.size()) {
    if (since_told_.seconds() < kSecondsBetween) return;
    since_told_ = {};
    if (const auto progress = sum(); progress.done > 0) listener_(progress);
  } else if (!measuring_) {
    auto progress = sum();
    progress.total = progress.done;
    if (searches_) listener_(progress);
    measuring_ = {"measuring", "jobs", 0, jobs_left_};
    if (jobs_left_ > 0) listener_(*measuring_);
  } else if (jobs_done > 0) {
    measuring_->done += jobs_done;
    listener_(*measuring_);
  }
}

}  // namespace dxrun
