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

// Jobs go out in waves, which bounds the findings in transit and the work that a kill loses.
constexpr std::size_t kJobsPerRankAndWave = 12;
constexpr std::size_t kBytesPerRankAndWave = 8 << 20;
// What observing one input roughly costs, for partitioning.
constexpr std::size_t kMultiplyAddsPerMeasure = 200'000;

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

  calibrations_.prepare(world_, workshop_, trials,
                        [&](const Progress& progress) { tell(progress); });
  timing_.job_seconds += watch.seconds();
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
  if (!replaying_ && world_.is_root()) journal_->append_step(Journal::Kind::kPlan, now);
}

void Engine::reach_safe_point() {
  if (std::exchange(has_worked_, true)) stop_if_asked(world_);
}

std::vector<TrialUpdate> Engine::next_round(std::span<const Flight> flights) {
  if (const auto earlier = replay(Journal::Kind::kRound)) return unpack<TrialUpdate>(*earlier);
  reach_safe_point();
  const Stopwatch watch;
  auto round = run_round(world_, workshop_, flights);
  if (world_.is_root()) {
    for (std::size_t i = 0; i < flights.size(); ++i) {
      if (!round.findings[i].empty())
        round.updates[i].findings_at = journal_->attach(pack(round.findings[i]));
    }
    journal_->append_step(Journal::Kind::kRound, pack(round.updates));
  }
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
      const auto each = result.trial.models[model]->graph.multiply_adds() +
                        (kMultiplyAddsPerMeasure * result.trial.measures.size());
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

std::vector<std::size_t> Engine::next_wave(std::span<const Job> jobs,
                                           std::span<const std::optional<Bytes>> done) const {
  const std::size_t ranks = world_.size();
  std::vector<std::size_t> wave;
  std::size_t bytes = 0;
  for (std::size_t job = 0; job < jobs.size() && wave.size() < kJobsPerRankAndWave * ranks; ++job) {
    if (done[job]) continue;
    for (const auto index : jobs[job].trials) {
      const auto& [tally, trial] = std::tie(results_[index].tally, results_[index].trial);
      bytes += (tally.found + tally.already_differ) * trial.data->shape().size();
    }
    if (wave.size() % ranks == 0 && !wave.empty() && bytes > kBytesPerRankAndWave * ranks) break;
    wave.push_back(job);
  }
  return wave;
}

std::vector<Bytes> Engine::map(const std::string& activity, std::span<const Job> jobs,
                               const Work& work) {
  if (jobs.empty()) return {};
  const Stopwatch watch;
  const auto findings_for = [&](std::size_t job) {
    std::vector<Finding> findings;
    for (const auto trial : jobs[job].trials) {
      for_each_finding(trial, [&](Finding&& finding) { findings.push_back(std::move(finding)); });
    }
    return pack(findings);
  };
  std::vector<std::optional<Bytes>> done(jobs.size());
  Progress progress{activity, "jobs", 0, jobs.size()};
  for (tell(progress); progress.done < jobs.size(); tell(progress)) {
    auto wave = replay(Journal::Kind::kJobs);
    progress.replayed = replaying_;
    if (!wave) {
      reach_safe_point();
      const auto next = next_wave(jobs, done);
      std::vector<double> costs;
      for (const auto job : next) costs.push_back(jobs[job].cost);
      wave = pack(run_jobs(
          world_, next, costs, findings_for,
          [&](std::size_t job, const Bytes& input) { return work(job, unpack<Finding>(input)); },
          /*may_stop=*/true));
      if (world_.is_root()) journal_->append_step(Journal::Kind::kJobs, *wave);
      wave = world_.broadcast(std::move(*wave));
    }
    for (auto& result : unpack<JobResult>(*wave)) {
      done.at(result.job) = std::move(result.bytes);
      ++progress.done;
    }
  }
  std::vector<Bytes> results;
  for (auto& bytes : done) results.push_back(std::move(bytes).value_or(""));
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
