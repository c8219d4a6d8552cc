#pragma once

#include "engine/active_trial.hpp"

namespace dxrun {

// Collective. Each trial searches its next seeds against the coverage as it stands: rank 0
// partitions, all ranks search, the guides' bitmaps merge by OR, and outcomes go to rank 0.
// Guides that are no bitmaps get their additions back from there, in seed order. Returns an update
// for each trial, with findings on rank 0 only.
std::vector<TrialUpdate> run_round(const Communicator& world, BatcherCache& batchers,
                                   std::span<const ActiveTrial> actives);

}  // namespace dxrun
