#include "engine/search_progress.hpp"

#include <algorithm>
#include <cmath>

namespace dxrun {
namespace {

// How far it is toward the nearest of its limits.
double share_done(const TrialResult& result) {
  const auto& [trial, tally] = std::tie(result.trial, result.tally);
  const auto share = [](std::uint64_t used, std::uint64_t limit) {
    return static_cast<double>(used) / static_cast<double>(limit);
  };
  if (result.state >= TrialState::kFinished || trial.seeds->empty()) return 1;
  return std::max({share(tally.seeds, trial.seeds->size()),
                   share(tally.passes, trial.budget.passes),
                   share(tally.found, trial.budget.findings)});
}

}  // namespace

SearchProgress::SearchProgress(std::span<const TrialResult> stage, ProgressListener listener)
    : stage_{stage}, listener_{std::move(listener)} {
  auto progress = sum();
  progress.replayed = progress.done > 0;
  listener_(progress);
}

// Budgets end trials early, so the total is projected from how far the trials have come.
Progress SearchProgress::sum() const {
  Progress progress{"searching", "seeds"};
  double offered = 0;
  double left = 0;
  for (const auto& result : stage_) {
    progress.done += result.tally.seeds;
    progress.steps += result.tally.steps;
    progress.found += result.tally.found;
    offered += static_cast<double>(result.trial.seeds->size());
    left += (1 - share_done(result)) * static_cast<double>(result.trial.seeds->size());
  }
  const double to_come =
      left < offered ? left * static_cast<double>(progress.done) / (offered - left) : left;
  progress.total =
      progress.done + std::max<std::uint64_t>(std::llround(to_come), 1);  // until finish()
  return progress;
}

void SearchProgress::update(std::size_t jobs_done, std::size_t jobs) {
  constexpr double kSecondsBetween = 0.1;
  if (finished_) {
    if (jobs > 0) listener_({"measuring", "jobs", jobs_done - jobs_before_, jobs - jobs_before_});
  } else if (std::ranges::all_of(stage_, [](const auto& result) {
               return result.state >= TrialState::kFinished;
             })) {
    finish();
    jobs_before_ = jobs_done;
    if (jobs_done < jobs) update(jobs_done, jobs);
  } else if (since_told_.seconds() >= kSecondsBetween) {
    since_told_ = {};
    if (const auto progress = sum(); progress.done > 0) listener_(progress);
  }
}

void SearchProgress::finish() {
  if (std::exchange(finished_, true)) return;
  auto progress = sum();
  progress.total = progress.done;
  listener_(progress);
}

}  // namespace dxrun
