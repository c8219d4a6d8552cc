#pragma once

#include "experiment/experiment.hpp"

namespace dxrun {

struct Estimate {
  double search_seconds = 0;    // of one core
  double training_seconds = 0;  // of one core, with nothing in the cache
  double memory_bytes = 0;      // of one rank
  double coverage_bytes = 0;    // the part of that which guides or measures hold
  double disk_bytes = 0;        // at the peak, when journal and result both exist
  bool cut_short = false;       // some searches were too long to try to their end
};

// Collective. Searches and measures a few seeds of some arms, and
// scales what that took.
Estimate estimate(WorkQueue& queue, const Experiment& experiment, const Backend& backend);

}  // namespace dxrun
