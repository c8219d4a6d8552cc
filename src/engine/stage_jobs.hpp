#pragma once

#include <map>

#include "engine/coordinator.hpp"
#include "engine/local_trials.hpp"
#include "engine/measuring/measurer.hpp"
#include "engine/search_progress.hpp"
#include "parallel/work_queue.hpp"

namespace dxrun {

// A stage as one call of the work queue: its searches, and for each finished trial its measures on
// each model and its yield. So ranks that have nothing to search measure meanwhile.
class StageJobs final : private Worker {
 public:
  StageJobs(WorkQueue& queue, BatcherCache& batchers, Calibrations& calibrations, TrialLog& log,
            std::span<TrialResult> stage, SearchProgress& progress);

  // Collective. Only rank 0 learns how the searches went.
  void run();
  // Collective, once all are done. Puts the measures and yields into the results.
  void fill_in();

 private:
  void start(const Job& job) override;
  bool can_step() const override;
  std::vector<JobResult> step(bool stopping) override;
  double load() const override { return local_.load() + spread_.load(); }
  void hear(const Bytes& notice) override;
  Orders advance(bool stopping) override;
  bool is_in_haste() const override { return spread_.has_notices(); }
  bool is_settled() const override { return coordinator_.is_settled(); }
  bool has_more() const override { return coordinator_.has_more(); }

  TrialResult& result_of(std::uint64_t job) const;
  // Adds the jobs that a trial is ready for, or else leaves it to the coordinator.
  void go_on_with(const TrialResult& result, std::vector<Job>& jobs);
  Bytes measure(const Job& job, JobInput& input);
  std::vector<Job> take(JobResult result);

  WorkQueue& queue_;
  BatcherCache& batchers_;
  Calibrations& calibrations_;
  TrialLog& log_;
  std::span<TrialResult> stage_;
  SearchProgress& progress_;
  Timings::Totals& totals_ = queue_.world().timings().totals;
  Searcher searcher_{batchers_, totals_};
  LocalTrials local_{searcher_, batchers_.backend(), calibrations_, totals_};
  SpreadTrials spread_{queue_.world(), searcher_, calibrations_, stage_};
  Coordinator coordinator_{queue_.world(), batchers_.backend(), spread_, log_, stage_};
  Measurer measurer_{batchers_, calibrations_};
  JobLog job_log_ = queue_.next_job_log();
  std::map<std::uint64_t, JobResult> measured_;  // by job
};

}  // namespace dxrun
