#include "engine/engine.hpp"

#include <functional>

#include "base/activity.hpp"
#include "base/ranges.hpp"
#include "engine/active_trial.hpp"
#include "engine/recording/recording.hpp"
#include "engine/stage_jobs.hpp"

namespace dxrun {

std::vector<TrialResult> Engine::run(std::vector<Trial> trials) {
  timings_.end_phase(results_.empty() ? "loading" : "studies");
  calibrations_.prepare(queue_, batchers_, trials);
  timings_.end_phase("calibrating");
  const auto first = results_.size();
  for (auto& trial : trials) results_.push_back({results_.size(), std::move(trial)});
  const auto stage = std::span{results_}.subspan(first);
  check_plan(stage);
  log_.catch_up();
  if (uses_stored_) load_stored(stage);

  SearchProgress progress{stage, std::bind_front(&WorkQueue::tell, &queue_), !uses_stored_};
  StageJobs jobs{queue_, batchers_, calibrations_, log_, stage, progress};
  progress.update();
  jobs.run();
  share_outcomes(stage, /*with_raw_inputs=*/false);
  search_in_rounds(stage, progress);
  jobs.run();
  share_outcomes(stage, /*with_raw_inputs=*/true);
  jobs.fill_in();
  timings_.end_phase("handing out jobs");
  return {stage.begin(), stage.end()};
}

void Engine::check_plan(std::span<const TrialResult> stage) {
  const bool fits = queue_.from_root([&] {
    const auto now = plan_of(stage);
    std::optional<Bytes> earlier;
    queue_.journal()->replay(Journal::Kind::kPlan,
                             [&](const Bytes& plan) { return !earlier && (earlier = plan, true); });
    if (!earlier) queue_.journal()->append_step(Journal::Kind::kPlan, now);
    return earlier.value_or(now) == now;
  });
  if (fits) return;
  throw Refusal{
      "the journal is of models that were trained to other weights, as on another kind of CPU; "
      "resume with that attempt's DXRUN_CACHE, or delete the journal to start over"};
}

void Engine::use_stored(std::unique_ptr<const StoredSearch> stored) {
  uses_stored_ = true;
  stored_ = std::move(stored);
}

void Engine::load_stored(std::span<TrialResult> stage) {
  Problems problems;
  problems.attempt([&] {
    for (auto& result : stored_ ? stage : std::span<TrialResult>{})
      log_[result.index] = stored_->load(result);
  });
  queue_.world().agree(problems);
}

// The active trials are always the first that have not finished, also after a resume.
void Engine::search_in_rounds(std::span<TrialResult> stage, SearchProgress& progress) {
  std::vector<ActiveTrial> actives;
  for (auto waiting = stage; !waiting.empty() || !actives.empty(); progress.update()) {
    for (; !waiting.empty() && actives.size() < kMostActiveTrials; waiting = waiting.subspan(1)) {
      if (waiting.front().state == TrialState::kFinished) continue;
      if (auto active = start(waiting.front()); active.finished()) {
        active.result->state = TrialState::kFinished;
      } else {
        actives.push_back(std::move(active));
      }
    }
    if (!actives.empty()) next_round(actives);
    std::erase_if(actives, std::mem_fn(&ActiveTrial::finished));
  }
}

ActiveTrial Engine::start(TrialResult& result) {
  ActiveTrial active{result, calibrations_};
  if (result.state == TrialState::kUnderWay)
    active.add(queue_.from_root([&] { return log_.additions(result.index); }));
  return active;
}

void Engine::next_round(std::span<ActiveTrial> actives) {
  queue_.reach_safe_point();
  const Activity activity{"searching"};
  const Stopwatch watch;
  auto updates = run_round(queue_.world(), batchers_, actives);
  timings_.end_phase("merging rounds");
  for (std::size_t i = 0; i < actives.size(); ++i) actives[i].end_round(updates[i]);
  timings_.end_phase("adding to guides");
  queue_.on_root([&] {
    const Stopwatch writing;
    log_.append(to_vector(
        updates, [](auto& update) { return pack_update(std::move(update), /*compress=*/false); }));
    timings_.totals.writing += writing.seconds();
  });
  timings_.end_phase("journal");
  timings_.totals.searching += watch.seconds();
  timings_.totals.searching_cpu += watch.cpu_seconds();
}

void Engine::share_outcomes(std::span<TrialResult> stage, bool with_raw_inputs) {
  auto outcomes = queue_.from_root([&] {
    return to_vector(stage, [&](TrialResult& result) {
      TrialUpdate outcome{.tally = result.tally, .state = result.state, .guided = result.guided};
      if (with_raw_inputs) outcome.raw_inputs = std::move(result.raw_inputs);
      return outcome;
    });
  });
  for (std::size_t i = 0; i < stage.size(); ++i) {
    stage[i].tally = outcomes[i].tally;
    stage[i].state = outcomes[i].state;
    stage[i].guided = outcomes[i].guided;
    if (with_raw_inputs) stage[i].raw_inputs = std::move(outcomes[i].raw_inputs);
  }
}

}  // namespace dxrun
