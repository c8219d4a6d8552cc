#include "engine/local_trials.hpp"

#include <algorithm>

namespace dxrun {
namespace {

constexpr std::size_t kLargestSoloRound = 8;
// Past either, a trial is handed back and goes on in step with all ranks, journalled by the round.
constexpr double kLongestLeg = 30;            // seconds
constexpr std::size_t kLargestLeg = 4 << 20;  // bytes of findings

}  // namespace

bool goes_solo(const Trial& trial, const Backend& backend) {
  return backend.is_batch_invariant() && trial.round_size <= kLargestSoloRound;
}

struct LocalTrials::Run {
  Run(const TrialResult& of, Calibrations& calibrations, std::shared_ptr<Batcher> runs_on)
      : result{of.index, of.trial}, flight{result, calibrations}, batcher{std::move(runs_on)} {}

  void begin_round() {
    const auto& [trial, tally] = std::tie(result.trial, result.tally);
    tasks.clear();
    for (auto position = tally.seeds; position < trial.round_end(tally); ++position)
      tasks.push_back(trial.task(position, flight.guides, trial.budget.passes - tally.passes));
    outcomes.assign(tasks.size(), {});
    for (std::size_t i = 0; i < tasks.size(); ++i) batcher->submit(tasks[i], outcomes[i]);
  }

  void end_round() {
    const auto& trial = result.trial;
    TrialUpdate update{result.index, result.tally};
    for (std::size_t i = 0; i < tasks.size(); ++i) {
      auto& outcome = outcomes[i];
      leg.costs.push_back({.round = static_cast<std::uint32_t>(leg.update.curve.size()),
                           .unit = static_cast<std::uint32_t>(result.index),
                           .slot_seconds = static_cast<float>(outcome.slot_seconds),
                           .own_seconds = static_cast<float>(outcome.own_seconds)});
      if (!trial.budget.admits(update.tally, tasks[i].position, outcome.passes)) continue;
      update.tally.add(outcome);
      std::ranges::copy(outcome.notes, std::back_inserter(leg.update.notes));
      std::ranges::move(outcome.additions, std::back_inserter(update.additions));
      for (auto& finding : outcome.findings) {
        if (!trial.needs_inputs) finding.input = {};
        bytes += sizeof(finding) + finding.input.size();
        leg.findings.push_back(std::move(finding));
      }
    }
    const Stopwatch watch;
    flight.apply(update);
    leg.costs.back().own_seconds += static_cast<float>(watch.cpu_seconds());
    leg.update.curve.push_back(update.curve.back());
    std::ranges::move(update.additions, std::back_inserter(leg.update.additions));
  }

  Leg end_leg() {
    leg.update.trial = result.index;
    leg.update.tally = result.tally;
    leg.update.guided = result.guided;
    leg.update.state = flight.finished() ? TrialState::kFinishedLocally : TrialState::kUnderWay;
    if (flight.finished()) leg.update.additions = {};
    return std::move(leg);
  }

  TrialResult result;
  ActiveTrial flight;
  std::shared_ptr<Batcher> batcher;
  std::vector<Task> tasks;
  std::vector<Outcome> outcomes;
  Leg leg;
  std::size_t bytes = 0;
};

LocalTrials::LocalTrials(BatcherCache& batchers, Calibrations& calibrations)
    : batchers_{batchers}, calibrations_{calibrations} {}
LocalTrials::~LocalTrials() = default;

void LocalTrials::start(const TrialResult& result) {
  auto& run = runs_.emplace_back(result, calibrations_, batchers_.share(result.trial.models));
  if (!run.flight.finished()) return run.begin_round();
  legs_.push_back(run.end_leg());
  runs_.pop_back();
}

std::vector<Leg> LocalTrials::turn(bool wind_down) {
  std::vector<const Batcher*> turned;
  for (auto& run : runs_) {
    if (std::ranges::count(turned, run.batcher.get()) > 0) continue;
    turned.push_back(run.batcher.get());
    run.batcher->turn();
  }
  runs_.remove_if([&](Run& run) {
    if (!std::ranges::all_of(run.outcomes, &Outcome::ended)) return false;
    for (const auto& outcome : run.outcomes) evaluations_ += outcome.evaluations;
    run.end_round();
    const bool ends = wind_down || run.flight.finished() || run.bytes > kLargestLeg ||
                      run.result.tally.seconds > kLongestLeg;
    if (ends) {
      legs_.push_back(run.end_leg());
    } else {
      run.begin_round();
    }
    return ends;
  });
  return std::exchange(legs_, {});
}

}  // namespace dxrun
