#include "engine/engine.hpp"

#include <functional>

#include "base/ranges.hpp"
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
  share_outcomes(stage);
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

void Engine::share_outcomes(std::span<TrialResult> stage) {
  auto outcomes = queue_.from_root([&] {
    return to_vector(stage, [&](TrialResult& result) {
      return TrialUpdate{.tally = result.tally,
                         .raw_inputs = std::move(result.raw_inputs),
                         .state = result.state,
                         .guided = result.guided};
    });
  });
  for (std::size_t i = 0; i < stage.size(); ++i) {
    stage[i].tally = outcomes[i].tally;
    stage[i].state = outcomes[i].state;
    stage[i].guided = outcomes[i].guided;
    stage[i].raw_inputs = std::move(outcomes[i].raw_inputs);
  }
}

}  // namespace dxrun
