#pragma once

#include <bit>
#include <map>

#include "engine/local_trials.hpp"
#include "engine/measuring/measurer.hpp"
#include "engine/search_progress.hpp"
#include "parallel/work_queue.hpp"

namespace dxrun {

// A job of a stage, as its index tells it.
struct StageJob {
  static constexpr auto kActivity = "measuring";  // the name of their calls of the work queue
  static constexpr std::uint32_t kSearch = 0;
  static constexpr std::uint32_t kYield = 1;
  static constexpr std::uint32_t kFirstModel = 2;  // its measures; the other models' follow

  std::uint32_t trial = 0;  // its row in /trials
  std::uint32_t part = kSearch;

  static StageJob of(std::uint64_t index) { return std::bit_cast<StageJob>(index); }
  std::uint64_t index() const { return std::bit_cast<std::uint64_t>(*this); }
};

// What the work queue does of a stage: the trials that one rank searches alone, and for each
// finished trial its measures on each model and its yield.
class StageJobs {
 public:
  StageJobs(WorkQueue& queue, BatcherCache& batchers, Calibrations& calibrations, TrialLog& log,
            std::span<TrialResult> stage, SearchProgress& progress);

  // Collective. Does all jobs that can be done. Only rank 0 learns how the searches went.
  void run();
  // Collective, once all are done. Puts the measures and yields into the results.
  void fill_in();

 private:
  TrialResult& result_of(std::uint64_t job) const;
  std::vector<Job> open_jobs(const TrialResult& result) const;
  Bytes measure(const Job& job, JobInput& input);
  std::vector<Job> take(JobResult result);

  WorkQueue& queue_;
  BatcherCache& batchers_;
  Calibrations& calibrations_;
  TrialLog& log_;
  std::span<TrialResult> stage_;
  SearchProgress& progress_;
  Measurer measurer_{batchers_, calibrations_};
  JobLog job_log_ = queue_.next_job_log();
  std::map<std::uint64_t, JobResult> measured_;  // by job
};

}  // namespace dxrun
