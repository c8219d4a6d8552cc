#include "engine/local_trials.hpp"

#include <algorithm>

#include "base/ranges.hpp"
#include "engine/round.hpp"
#include "parallel/serialize.hpp"

namespace dxrun {

std::optional<double> local_share(const Trial& trial, const Backend& backend) {
  constexpr std::size_t kLargestRound = 8;
  // Twice the widest vector, since a trial's next round waits for its slowest search.
  constexpr double kSearchesPerRank = 32;
  // A rank with one slot is full with one search, so spreading even a small round gains.
  if (!backend.is_batch_invariant() || backend.batch_size(trial.models) == 1 ||
      trial.round_size > kLargestRound)
    return std::nullopt;
  return static_cast<double>(trial.round_size) / kSearchesPerRank;
}

struct LocalTrials::Run {
  Run(Job of_job, const TrialResult& of, Calibrations& calibrations)
      : job{std::move(of_job)},
        result{of.index, of.trial},
        active{result, calibrations},
        update{.trial = of.index, .state = TrialState::kFinished, .guided = result.guided} {}

  // Returns the seconds of the searches that do not count.
  double end_round() {
    const auto first_addition = update.additions.size();
    const auto first_finding = update.findings.size();
    const double discarded = round.close(update).discarded_seconds;
    tasks.clear();
    for (const auto& finding : std::span{update.findings}.subspan(first_finding))
      bytes += sizeof(finding) + finding.input.size();
    if (active.corpus) bytes += (update.additions.size() - first_addition) * sizeof(Addition);
    active.end_round(update, first_addition);
    return discarded;
  }

  // Its searches then go to all ranks, and its rounds are journalled one by one.
  bool has_outgrown() const {
    constexpr double kMostSeconds = 30;
    constexpr std::size_t kMostBytes = 4 << 20;
    return bytes > kMostBytes || result.tally.seconds > kMostSeconds;
  }

  Job job;
  TrialResult result;
  ActiveTrial active;
  Round round{active};
  TrialUpdate update;
  std::vector<Task> tasks;  // that the round last opened; empty for a trial with nothing to search
  std::size_t bytes = 0;    // of the findings, and the changes of a corpus
};

LocalTrials::LocalTrials(Searcher& searcher, const Backend& backend, Calibrations& calibrations,
                         Timings::Totals& totals)
    : searcher_{searcher}, backend_{backend}, calibrations_{calibrations}, totals_{totals} {}
LocalTrials::~LocalTrials() = default;

void LocalTrials::start(const Job& job, const TrialResult& result) {
  auto& run = runs_.emplace_back(job, result, calibrations_);
  if (!run.active.finished()) open(run);
}

void LocalTrials::open(Run& run) {
  const auto& models = run.result.trial.models;
  const auto [first, end] =
      run.round.open(searches_wanted(1, backend_.batch_size(models), runs_.size()));
  run.tasks.clear();
  for (auto position = first; position < end; ++position)
    run.tasks.push_back(run.active.task(position));
  searcher_.submit(run.result.trial, to_vector(run.tasks, [&](const Task& task) {
                     return Searcher::Search{&task, &run.round.outcome(task.position)};
                   }));
}

void LocalTrials::go_on(bool stopping, std::vector<JobResult>& ended) {
  runs_.remove_if([&](Run& run) {
    if (!run.round.is_searched()) return false;
    for (const auto& task : run.tasks)
      totals_.evaluations += run.round.outcome(task.position).evaluations;
    if (!run.tasks.empty()) {
      const bool decided = run.round.is_decided();
      if (decided) totals_.repeated += run.end_round();
      if (!decided || !(stopping || run.active.finished() || run.has_outgrown())) {
        open(run);
        return false;
      }
    }
    // Compressed, since rank 0 sends the findings on to each job that measures them.
    ended.push_back({run.job.index, pack(pack_update(std::move(run.update), /*compress=*/true)),
                     run.result.tally.seconds});
    return true;
  });
}

double LocalTrials::load() const {
  double shares = 0;
  for (const auto& run : runs_) shares += run.job.share;
  return shares;
}

}  // namespace dxrun
