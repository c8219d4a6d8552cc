#include "engine/local_trials.hpp"

#include <algorithm>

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
  Run(std::uint64_t of_job, const TrialResult& of, Calibrations& calibrations,
      std::shared_ptr<Batcher> runs_on)
      : job{of_job},
        result{of.index, of.trial},
        active{result, calibrations},
        batcher{std::move(runs_on)},
        update{.trial = of.index, .state = TrialState::kFinished, .guided = result.guided} {}

  void begin_round() {
    tasks.clear();
    for (auto position = result.tally.searches(); position < result.trial.round_end(result.tally);
         ++position)
      tasks.push_back(active.task(position));
    outcomes.assign(tasks.size(), {});
    for (std::size_t i = 0; i < tasks.size(); ++i) batcher->submit(tasks[i], outcomes[i]);
  }

  void end_round() {
    const auto first_addition = update.additions.size();
    for (std::size_t i = 0; i < tasks.size(); ++i) {
      auto& outcome = outcomes[i];
      costs.push_back({.round = rounds,
                       .unit = static_cast<std::uint32_t>(result.index),
                       .slot_seconds = static_cast<float>(outcome.slot_seconds),
                       .own_seconds = static_cast<float>(outcome.own_seconds)});
      for (const auto& finding : outcome.findings) bytes += sizeof(finding) + finding.input.size();
      if (active.corpus) bytes += outcome.additions.size() * sizeof(Addition);
      update.add(result.trial, tasks[i].position, std::move(outcome));
    }
    ++rounds;
    const Stopwatch watch;
    active.end_round(update, first_addition);
    costs.back().own_seconds += static_cast<float>(watch.cpu_seconds());
  }

  // It then goes on in the rounds of all ranks, which are journalled one by one.
  bool has_outgrown() const {
    constexpr double kMostSeconds = 30;
    constexpr std::size_t kMostBytes = 4 << 20;
    return bytes > kMostBytes || result.tally.seconds > kMostSeconds;
  }

  // Compressed, since rank 0 sends the findings on to each job that measures them.
  JobResult end() {
    return {job, pack(LocalResult{pack_update(std::move(update), true), std::move(costs)}),
            result.tally.seconds};
  }

  std::uint64_t job;
  TrialResult result;
  ActiveTrial active;
  std::shared_ptr<Batcher> batcher;
  TrialUpdate update;
  std::vector<Task> tasks;
  std::vector<Outcome> outcomes;
  std::vector<Timings::Search> costs;
  std::uint32_t rounds = 0;
  std::size_t bytes = 0;  // of the findings, and the changes of a corpus
};

LocalTrials::LocalTrials(BatcherCache& batchers, Calibrations& calibrations,
                         Timings::Totals& totals, TrialOf trial_of)
    : batchers_{batchers},
      calibrations_{calibrations},
      totals_{totals},
      trial_of_{std::move(trial_of)} {}
LocalTrials::~LocalTrials() = default;

void LocalTrials::start(const Job& job) {
  const auto& result = trial_of_(job);
  auto& run =
      runs_.emplace_back(job.index, result, calibrations_, batchers_.share(result.trial.models));
  if (!run.active.finished()) return run.begin_round();
  ended_.push_back(run.end());
  runs_.pop_back();
}

void LocalTrials::turn(bool stopping) {
  std::vector<const Batcher*> turned;
  for (auto& run : runs_) {
    if (std::ranges::count(turned, run.batcher.get()) > 0) continue;
    turned.push_back(run.batcher.get());
    run.batcher->turn();
  }
  runs_.remove_if([&](Run& run) {
    if (!std::ranges::all_of(run.outcomes, &Outcome::ended)) return false;
    for (const auto& outcome : run.outcomes) totals_.evaluations += outcome.evaluations;
    run.end_round();
    const bool ends = stopping || run.active.finished() || run.has_outgrown();
    ends ? ended_.push_back(run.end()) : run.begin_round();
    return ends;
  });
}

std::vector<JobResult> LocalTrials::step(bool stopping) {
  constexpr double kStepSeconds = 2e-3;
  const Stopwatch watch;
  while (ended_.empty() && watch.seconds() < kStepSeconds) turn(stopping);
  totals_.searching += watch.seconds();
  totals_.searching_cpu += watch.cpu_seconds();
  return std::exchange(ended_, {});
}

}  // namespace dxrun
