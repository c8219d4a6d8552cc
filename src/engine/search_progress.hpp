#pragma once

#include "base/clock.hpp"
#include "engine/progress.hpp"
#include "engine/trial.hpp"

namespace dxrun {

// Sums a stage's tallies up for a listener.
class SearchProgress {
 public:
  // What the tallies hold already is from an earlier attempt.
  SearchProgress(std::span<const TrialResult> stage, ProgressListener listener);

  void update();
  void finish() const;

 private:
  Progress sum() const;

  std::span<const TrialResult> stage_;
  ProgressListener listener_;
  Stopwatch since_told_;
};

}  // namespace dxrun
