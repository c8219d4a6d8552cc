#include "engine/engine.hpp"

#include <algorithm>
#include <cmath>

#include "engine/bytes.hpp"
#include "engine/jobs.hpp"
#include "engine/score.hpp"
#include "engine/stop.hpp"
#include "engine/unfinished.hpp"

namespace dxrun {
namespace {

constexpr std::size_t kJobsPerRankAndWave = 12;
// What a measure roughly costs for each neuron of an input, for partitioning.
constexpr std::size_t kMultiplyAddsPerNeuron = 3000;

}  // namespace

Engine::Engine(const World& world, Backend backend, Journal* journal, ProgressListener listener)
    : world_{world}, workshop_{backend}, journal_{journal}, listener_{std::move(listener)} {}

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

  world_.ledger().book(results_.empty() ? "loading" : "studies");
  calibrations_.prepare(world_, workshop_, trials,
                        [&](const Progress& progress) { tell(progress); });
  timing_.job_seconds += watch.seconds();
  world_.ledger().book("calibrating");
  const auto first = results_.size();
  for (auto& trial : trials) results_.push_back({results_.size(), std::move(trial)});
  histories_.resize(results_.size());
  const auto stage = std::span{results_}.subspan(first);
  check_plan(stage);
  if (recalling_) {
    recall(stage);
  } else {
    search(stage);
  }
  share_tallies(stage);
  measure(stage);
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
  world_.ledger().totals.writing += world_.is_root() ? watch.seconds() : 0;
}

void Engine::reach_safe_point() {
  if (std::exchange(has_worked_, true)) stop_if_asked(world_);
}

std::vector<TrialUpdate> Engine::next_round(std::span<const Flight> flights) {
  if (const auto earlier = replay(Journal::Kind::kRound)) return unpack<TrialUpdate>(*earlier);
  reach_safe_point();
  const Stopwatch watch;
  auto round = run_round(world_, workshop_, flights);
  world_.ledger().book("merging rounds");
  if (world_.is_root()) {
    const Stopwatch writing;
    for (std::size_t i = 0; i < flights.size(); ++i) {
      if (!round.findings[i].empty())
        round.updates[i].findings_at = journal_->attach(pack(round.findings[i]));
    }
    journal_->append_step(Journal::Kind::kRound, pack(round.updates));
    world_.ledger().totals.writing += writing.seconds();
  }
  world_.ledger().book("journal");
  timing_.evaluations += round.evaluations;
  timing_.search_seconds += watch.seconds();
  timing_.search_cpu_seconds += watch.cpu_seconds();
  return std::move(round.updates);
}

void Engine::search(std::span<TrialResult> stage) {
  Progress progress{"searching", "seeds"};
  const auto on_offer = [](std::span<const TrialResult> results) {
    std::uint64_t seeds = 0;
    for (const auto& result : results) seeds += result.trial.seeds->size();
    return seeds;
  };
  progress.total = on_offer(stage);
  const auto offered = static_cast<double>(progress.total);
  tell(progress);
  std::vector<Flight> flights;
  // Budgets end trials early, so the total is projected from how far the trials have come.
  const auto project = [&](std::span<const TrialResult> waiting) {
    auto left = static_cast<double>(on_offer(waiting));
    for (const auto& flight : flights)
      left += (1 - flight.share_done()) * static_cast<double>(flight.result->trial.seeds->size());
    const double to_come =
        left < offered ? left * static_cast<double>(progress.done) / (offered - left) : left;
    progress.total =
        progress.done + std::max<std::uint64_t>(std::llround(to_come), left > 0 ? 1 : 0);
    tell(progress);
  };
  for (auto waiting = stage; !waiting.empty() || !flights.empty(); project(waiting)) {
    for (; !waiting.empty() && flights.size() < kTrialsInFlight; waiting = waiting.subspan(1)) {
      if (Flight flight{waiting.front(), calibrations_}; !flight.landed())
        flights.push_back(std::move(flight));
    }
    if (flights.empty()) continue;
    const auto updates = next_round(flights);
    progress.replayed = replaying_;
    for (std::size_t i = 0; i < flights.size(); ++i) {
      const auto& tally = flights[i].result->tally;
      progress.done += updates.at(i).tally.seeds - tally.seeds;
      progress.steps += updates[i].tally.steps - tally.steps;
      progress.found += updates[i].tally.found - tally.found;
      flights[i].apply(updates[i]);
      if (!world_.is_root()) continue;
      auto& history = histories_[flights[i].result->index];
      if (updates[i].findings_at != 0) history.findings_at.push_back(updates[i].findings_at);
      history.curve.push_back({tally.seeds, tally.steps, tally.found, tally.confirmed,
                               flights[i].result->guided_in_all().covered});
    }
    std::erase_if(flights, std::mem_fn(&Flight::landed));
    world_.ledger().book("adding to guides");
  }
}

void Engine::recall_from(std::unique_ptr<const StoredSearch> stored) {
  recalling_ = true;
  stored_ = std::move(stored);
}

void Engine::recall(std::span<TrialResult> stage) {
  Problems problems;
  problems.attempt([&] {
    for (auto& result : stored_ ? stage : std::span<TrialResult>{})
      histories_[result.index] = stored_->recall(result);
  });
  world_.agree(problems);
  for (auto& result : stage)
    result.guided = from_bytes<Score>(world_.broadcast(to_bytes(result.guided)));
}

void Engine::share_tallies(std::span<TrialResult> stage) {
  std::vector<Tally> tallies;
  for (const auto& result : stage) tallies.push_back(result.tally);
  tallies = from_bytes<Tally>(world_.broadcast(to_bytes(tallies)));
  for (std::size_t i = 0; i < stage.size(); ++i) stage[i].tally = tallies[i];
}

void Engine::measure(std::span<TrialResult> stage) {
  std::vector<std::pair<TrialResult*, std::size_t>> subjects;
  std::vector<Job> jobs;
  for (auto& result : stage) {
    result.coverage.resize(result.trial.models.size());
    for (std::size_t model = 0; !result.trial.measures.empty() && model < result.coverage.size();
         ++model) {
      const auto inputs = result.tally.seeds + result.tally.found;
      subjects.emplace_back(&result, model);
      const auto& graph = result.trial.models[model]->graph;
      const auto each = graph.multiply_adds() +
                        (kMultiplyAddsPerNeuron * graph.neurons() * result.trial.measures.size());
      jobs.push_back({static_cast<double>(inputs * each), {result.index}});
    }
  }
  const auto scored =
      map("measuring", jobs, [&](std::size_t job, std::span<const Finding> findings) {
        return to_bytes(
            score(workshop_, calibrations_, *subjects[job].first, subjects[job].second, findings));
      });
  for (std::size_t job = 0; job < jobs.size(); ++job) {
    subjects[job].first->coverage[subjects[job].second] = from_bytes<Coverage>(scored[job]);
  }
}

std::vector<Bytes> Engine::map(const std::string& activity, std::span<const Job> jobs,
                               const Work& work) {
  if (jobs.empty()) return {};
  const Stopwatch watch;
  world_.ledger().book("studies");
  // Findings travel as the journal's records, which rank 0 need not open.
  const auto findings_for = [&](std::size_t job) {
    std::vector<JobResult> records;
    for (const auto trial : jobs[job].trials) {
      for (const auto place : histories_.at(trial).findings_at)
        records.push_back({trial, journal_->read(place)});
    }
    return pack(records);
  };
  const auto work_on = [&](std::size_t job, const Bytes& input) {
    std::vector<Finding> findings;
    for (const auto& record : unpack<JobResult>(input))
      std::ranges::move(unpack<Finding>(record.bytes), std::back_inserter(findings));
    return work(job, findings);
  };
  std::vector<JobOrder> orders;
  for (const auto& job : jobs) {
    auto& order = orders.emplace_back(JobOrder{orders.size(), job.cost});
    for (const auto index : job.trials) {
      const auto& [tally, trial] = std::tie(results_[index].tally, results_[index].trial);
      order.bytes += (tally.found + tally.already_differ) * trial.data->shape().size();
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
    queue.strike(done);
    for (auto& result : done) results.at(result.job) = std::move(result.bytes);
    progress.done += done.size();
  }
  world_.ledger().book("handing out jobs");
  timing_.job_seconds += watch.seconds();
  return results;
}

void Engine::for_each_finding(std::size_t trial,
                              const std::function<void(Finding&&)>& visit) const {
  for (const auto place : histories_.at(trial).findings_at) {
    for (auto& finding : unpack<Finding>(journal_->read(place))) visit(std::move(finding));
  }
}

}  // namespace dxrun
