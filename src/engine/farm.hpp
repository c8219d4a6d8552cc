#pragma once

#include "engine/scoring.hpp"
#include "engine/trial_log.hpp"

namespace dxrun {

// What the ranks need to work on a stage, each at its own pace.
struct Farm {
  const Communicator& world;
  BatcherCache& batchers;
  Calibrations& calibrations;
  Journal* journal;  // null off rank 0
  TrialLog& trial_log;
  std::span<TrialResult> stage;
  Scoring& scoring;
  std::function<void()> on_news;  // called on rank 0
};

struct FarmWork {
  double search_seconds = 0;
  double search_cpu_seconds = 0;
  std::uint64_t evaluations = 0;
  bool any = false;  // by any rank
};

// Collective. Searches the trials that go solo and have not begun, and scores those that land so.
// Only rank 0 learns the outcomes. Ends early where a stop is asked for.
FarmWork run_farm(const Farm& farm);

}  // namespace dxrun
