#pragma once

#include "base/clock.hpp"
#include "engine/trial_result.hpp"
#include "parallel/progress.hpp"

namespace dxrun {

// Sums a stage's tallies up for a listener.
class SearchProgress {
 public:
  // What the tallies hold already is from an earlier attempt, or from a stored result.
  SearchProgress(std::span<const TrialResult> stage, ProgressListener listener, bool searches);

  // Of measuring, which it goes on to count once all trials have finished.
  void expect_jobs(std::size_t jobs) { jobs_left_ = jobs; }
  void update(std::size_t jobs_done = 0);

 private:
  Progress sum() const;

  std::span<const TrialResult> stage_;
  ProgressListener listener_;
  bool searches_;
  Stopwatch since_told_;
  std::size_t finished_ = 0;  // the trials before the first that has not
  std::size_t jobs_left_ = 0;
  std::optional<Progress> measuring_;
};

}  // namespace dxrun
