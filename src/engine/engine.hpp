#pragma once

#include "engine/recording/stored_search.hpp"
#include "engine/trial_log.hpp"
#include "parallel/work_queue.hpp"

namespace dxrun {

// Runs a study's stages. All ranks make the same calls and get the same answers.
class Engine {
 public:
  Engine(WorkQueue& queue, const Backend& backend) : queue_{queue}, batchers_{backend} {}

  // Collective; only rank 0 passes it. From now on, run() searches nothing and takes this.
  void use_stored(std::unique_ptr<const StoredSearch> stored);

  // Searches the trials, then scores them by their measures.
  std::vector<TrialResult> run(std::vector<Trial> trials);

  // Of all stages so far.
  std::span<const TrialResult> results() const { return results_; }
  const TrialLog& log() const { return log_; }
  BatcherCache& batchers() { return batchers_; }
  Calibrations& calibrations() { return calibrations_; }

 private:
  // A run's identity cannot cover weights that the run itself trains, so the journal does.
  void check_plan(std::span<const TrialResult> stage);
  void load_stored(std::span<TrialResult> stage);
  // From rank 0.
  void share_outcomes(std::span<TrialResult> stage);

  WorkQueue& queue_;
  Timings& timings_ = queue_.world().timings();
  BatcherCache batchers_;
  Calibrations calibrations_;
  std::vector<TrialResult> results_;
  TrialLog log_{queue_.journal(), results_};
  bool uses_stored_ = false;
  std::unique_ptr<const StoredSearch> stored_;
};

}  // namespace dxrun
