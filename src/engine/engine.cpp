#include "engine/engine.hpp"

#include <algorithm>
#include <cmath>

#include "base/bytes.hpp"
#include "engine/farm.hpp"
#include "engine/jobs.hpp"
#include "engine/recording/unfinished.hpp"
#include "parallel/stop.hpp"

namespace dxrun {
namespace {

constexpr std::size_t kJobsPerRankAndWave = 12;

}  // namespace

Engine::Engine(const Communicator& world, const Backend& backend, Journal* journal,
               ProgressListener listener)
    : world_{world}, batchers_{backend}, journal_{journal}, listener_{std::move(listener)} {}

void Engine::tell(const Progress& progress) const {
  if (world_.is_root() && listener_) listener_(progress);
}

std::optional<Bytes> Engine::replay(Journal::Kind kind) {
  if (!replaying_) return std::nullopt;
  auto step = world_.broadcast(world_.is_root() ? journal_->replay(kind).value_or("") : "");
  replaying_ = !step.empty();
  return replaying_ ? std::optional{std::move(step)} : std::nullopt;
}

std::vector<TrialResult> Engine::run(std::vector<Trial> trials) {
  const Stopwatch watch;

  world_.timings().end_phase(results_.empty() ? "loading" : "studies");
  calibrations_.prepare(world_, batchers_, trials,
                        [&](const Progress& progress) { tell(progress); });
  timing_.job_seconds += watch.seconds();
  world_.timings().end_phase("calibrating");
  const auto first = results_.size();
  for (auto& trial : trials) results_.push_back({results_.size(), std::move(trial)});
  trial_log_.resize(results_.size());
  const auto stage = std::span{results_}.subspan(first);
  check_plan(stage);

  Scoring scoring{stage, batchers_, calibrations_};
  if (uses_stored_) {
    load_stored(stage);
  } else {
    catch_up(scoring);
    SearchProgress progress{stage, [&](const Progress& now) { tell(now); }};
    search_solo(stage, scoring, progress);
    share_outcomes(stage, /*with_notes=*/false);
    search_in_rounds(stage, progress);
    progress.finish();
  }
  share_outcomes(stage, /*with_notes=*/true);
  score_the_rest(stage, scoring);
  return {stage.begin(), stage.end()};
}

void Engine::check_plan(std::span<const TrialResult> stage) {
  const auto now = plan_of(stage);
  if (const auto earlier = replay(Journal::Kind::kPlan); earlier && *earlier != now) {
    throw Refusal{
        "the journal is of models that were trained to other weights, as on another kind of CPU; "
        "resume with that attempt's DXRUN_CACHE, or delete the journal to start over"};
  }
  if (!replaying_) append_step(Journal::Kind::kPlan, now);
}

void Engine::append_step(Journal::Kind kind, const Bytes& payload) {
  const Stopwatch watch;
  if (world_.is_root()) journal_->append_step(kind, payload);
  world_.timings().totals.writing += world_.is_root() ? watch.seconds() : 0;
}

void Engine::reach_safe_point() {
  if (std::exchange(has_worked_, true)) stop_if_asked(world_);
}

void Engine::catch_up(Scoring& scoring) {
  using enum Journal::Kind;
  while (world_.is_root() && (journal_->next_is(kRound) || journal_->next_is(kScore))) {
    if (journal_->next_is(kRound)) {
      for (const auto& update : unpack<TrialUpdate>(journal_->replay(kRound).value_or("")))
        trial_log_.enter(update, results_.at(update.trial));
    } else {
      for (auto& result : unpack<JobResult>(journal_->replay(kScore).value_or("")))
        scoring.accept(result.job, std::move(result.bytes));
    }
  }
}

void Engine::search_solo(std::span<TrialResult> stage, Scoring& scoring, SearchProgress& progress) {
  if (has_worked_) stop_if_asked(world_);
  world_.timings().end_phase("studies");
  const auto work = run_farm({world_, batchers_, calibrations_, journal_, trial_log_, stage,
                              scoring, [&] { progress.update(scoring.done(), scoring.size()); }});
  timing_.evaluations += work.evaluations;
  timing_.search_seconds += work.search_seconds;
  timing_.search_cpu_seconds += work.search_cpu_seconds;
  has_worked_ = has_worked_ || work.any;
  if (work.any) stop_if_asked(world_);
}

ActiveTrial Engine::start(TrialResult& result) {
  ActiveTrial flight{result, calibrations_};
  if (result.state == TrialState::kWaiting) return flight;
  Bytes parcel;
  if (world_.is_root()) trial_log_.add_additions(result.index, parcel);
  flight.add(unpack_parcel<Addition>(world_.broadcast(std::move(parcel))));
  return flight;
}

void Engine::next_round(std::span<ActiveTrial> actives) {
  reach_safe_point();
  const Stopwatch watch;
  auto round = run_round(world_, batchers_, actives);
  world_.timings().end_phase("merging rounds");
  for (std::size_t i = 0; i < actives.size(); ++i) actives[i].apply(round.updates[i]);
  world_.timings().end_phase("adding to guides");
  if (world_.is_root()) {
    const Stopwatch writing;
    for (std::size_t i = 0; i < actives.size(); ++i) {
      auto& update = round.updates[i];
      const auto additions = std::exchange(update.additions, {});
      trial_log_.attach(update, round.findings[i].empty() ? "" : pack(round.findings[i]),
                        additions.empty() ? "" : pack(additions));
      trial_log_.enter(update, *actives[i].result);
    }
    journal_->append_step(Journal::Kind::kRound, pack(round.updates));
    world_.timings().totals.writing += writing.seconds();
  }
  world_.timings().end_phase("journal");
  timing_.evaluations += round.evaluations;
  timing_.search_seconds += watch.seconds();
  timing_.search_cpu_seconds += watch.cpu_seconds();
}

// The actives are always the first trials that have not finished, also after a resume.
void Engine::search_in_rounds(std::span<TrialResult> stage, SearchProgress& progress) {
  std::vector<ActiveTrial> actives;
  for (auto waiting = stage; !waiting.empty() || !actives.empty(); progress.update()) {
    for (; !waiting.empty() && actives.size() < kMostActiveTrials; waiting = waiting.subspan(1)) {
      if (waiting.front().state >= TrialState::kFinished) continue;
      if (auto flight = start(waiting.front()); !flight.finished())
        actives.push_back(std::move(flight));
    }
    if (!actives.empty()) next_round(actives);
    std::erase_if(actives, std::mem_fn(&ActiveTrial::finished));
  }
}

void Engine::use_stored(std::unique_ptr<const StoredSearch> stored) {
  uses_stored_ = true;
  stored_ = std::move(stored);
}

void Engine::load_stored(std::span<TrialResult> stage) {
  Problems problems;
  problems.attempt([&] {
    for (auto& result : stored_ ? stage : std::span<TrialResult>{})
      trial_log_[result.index] = stored_->load_stored(result);
  });
  world_.agree(problems);
}

void Engine::share_outcomes(std::span<TrialResult> stage, bool with_notes) {
  std::vector<TrialUpdate> outcomes;
  for (const auto& result : stage)
    outcomes.push_back({.tally = result.tally,
                        .notes = with_notes ? result.notes : std::vector<float>{},
                        .state = result.state,
                        .guided = result.guided});
  outcomes = unpack<TrialUpdate>(world_.broadcast(pack(outcomes)));
  for (std::size_t i = 0; !world_.is_root() && i < stage.size(); ++i) {
    stage[i].tally = outcomes[i].tally;
    stage[i].notes = outcomes[i].notes;
    stage[i].state = outcomes[i].state;
    stage[i].guided = outcomes[i].guided;
  }
}

void Engine::score_the_rest(std::span<TrialResult> stage, Scoring& scoring) {
  scoring.share(world_);
  std::vector<std::size_t> open;
  std::vector<Job> jobs;
  for (std::size_t trial = 0; trial < stage.size(); ++trial) {
    for (const auto job : scoring.open_jobs(trial)) {
      open.push_back(job);
      jobs.push_back({scoring.cost(job), {stage[trial].index}});
    }
  }
  auto scored = map("measuring", jobs, [&](std::size_t job, std::span<const Finding> findings) {
    return scoring.work(open[job], findings);
  });
  for (std::size_t job = 0; job < jobs.size(); ++job)
    scoring.accept(open[job], std::move(scored[job]));
  scoring.fill_in();
}

std::vector<Bytes> Engine::map(const std::string& activity, std::span<const Job> jobs,
                               const Work& work) {
  if (jobs.empty()) return {};
  const Stopwatch watch;
  world_.timings().end_phase("studies");
  const auto findings_for = [&](std::size_t job) {
    Bytes parcel;
    for (const auto trial : jobs[job].trials) trial_log_.add_findings(trial, parcel);
    return parcel;
  };
  const auto work_on = [&](std::size_t job, Bytes parcel) {
    const auto findings = unpack_parcel<Finding>(Bytes{std::move(parcel)});
    return work(job, findings);
  };
  std::vector<JobOrder> orders;
  for (const auto& job : jobs) {
    auto& order = orders.emplace_back(JobOrder{orders.size(), job.cost});
    for (const auto index : job.trials) {
      const auto& [tally, trial] = std::tie(results_[index].tally, results_[index].trial);
      order.bytes += tally.findings() * trial.data->shape().size();
    }
  }
  JobQueue queue{world_, activity, std::move(orders), kJobsPerRankAndWave};
  std::vector<Bytes> results(jobs.size());
  Progress progress{activity, "jobs", 0, jobs.size()};
  for (tell(progress); progress.done < jobs.size(); tell(progress)) {
    auto wave = replay(Journal::Kind::kJobs);
    progress.replayed = replaying_;
    if (!wave) {
      reach_safe_point();
      wave = pack(queue.run_wave(findings_for, work_on));
      append_step(Journal::Kind::kJobs, *wave);
      wave = world_.broadcast(std::move(*wave));
    }
    auto done = unpack<JobResult>(*wave);
    if (progress.replayed) queue.strike(done);
    for (auto& result : done) results.at(result.job) = std::move(result.bytes);
    progress.done += done.size();
  }
  world_.timings().end_phase("handing out jobs");
  timing_.job_seconds += watch.seconds();
  return results;
}

}  // namespace dxrun
