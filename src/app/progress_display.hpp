#pragma once

#include "base/clock.hpp"
#include "parallel/progress.hpp"

namespace dxrun {

// Whether standard error ends up on a terminal, also by way of mpirun's pipes.
bool stderr_is_terminal();

// A bar that is redrawn on a terminal, and an occasional plain line in a log.
class ProgressDisplay {
 public:
  void operator()(const Progress& progress);

 private:
  std::string describe(const Progress& progress) const;

  bool terminal_ = stderr_is_terminal();
  Progress start_;  // where measuring the rate began
  Stopwatch running_;
  Stopwatch since_shown_;
};

}  // namespace dxrun
