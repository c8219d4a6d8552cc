#pragma once

#include "base/clock.hpp"
#include "engine/trial.hpp"
#include "parallel/progress.hpp"

namespace dxrun {

// Sums a stage's tallies up for a listener.
class SearchProgress {
 public:
  // What the tallies hold already is from an earlier attempt.
  SearchProgress(std::span<const TrialResult> stage, ProgressListener listener);

  // Once all trials have finished, it goes on to count the jobs that score them.
  void update(std::size_t jobs_done = 0, std::size_t jobs = 0);
  void finish();

 private:
  Progress sum() const;

  std::span<const TrialResult> stage_;
  ProgressListener listener_;
  Stopwatch since_told_;
  bool finished_ = false;
  std::size_t jobs_before_ = 0;
};

}  // namespace dxrun
