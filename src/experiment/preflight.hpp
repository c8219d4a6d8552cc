#pragma once

#include "experiment/experiment.hpp"
#include "experiment/study.hpp"

namespace dxrun {

// What a user should know before the search. It has a row for each model, with how that does on
// some of the seeds. The title says the same in a sentence, and the notes warn where the search
// would mean little.
Table preflight(const Experiment& experiment, BatcherCache& batchers);

// Empty unless the rounds have too few searches for that many ranks.
std::string idle_ranks_note(const Experiment& experiment, const Backend& backend,
                            std::size_t ranks);

// A sentence for each option of `root` that has no effect on the arm that was read from it. Arms
// that are compared often share such settings, so they get a note and not an error.
std::vector<std::string> idle_options(const Options& root, const Arm& arm,
                                      const Experiment& experiment);
// A sentence where guides are compared, but their coverage is never updated between searches.
std::vector<std::string> idle_guides(const Experiment& experiment);

struct Estimate {
  double search_seconds = 0;    // of one core
  double training_seconds = 0;  // of one core, with nothing in the cache
  double memory_bytes = 0;      // of one rank
  double shared_bytes = 0;      // the part of that which is mapped from files
  double coverage_bytes = 0;    // the part of that which guides or measures hold
  double disk_bytes = 0;        // at the peak, when journal and result both exist
  bool cut_short = false;       // some searches were too long to try to their end
};

// Collective. Searches and measures a few seeds of some arms, and
// scales what that took.
Estimate estimate(WorkQueue& queue, const Experiment& experiment, const Backend& backend);

}  // namespace dxrun
