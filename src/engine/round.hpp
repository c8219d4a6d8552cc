#pragma once

#include "engine/measuring/calibrations.hpp"
#include "engine/messages.hpp"

namespace dxrun {

// A trial in flight. Every rank holds one. Off rank 0, the tally has only what decides the next
// round: the seeds searched and, under a budget, the passes spent and the differences found.
struct ActiveTrial {
  ActiveTrial(TrialResult& of, Calibrations& calibrations);

  bool finished() const;
  void add(std::span<const Addition> additions);
  // Takes in one round, and completes its update.
  void apply(TrialUpdate& update);

  TrialResult* result;
  std::vector<ModelCoverage> guides;  // by model; empty without a guide
};

struct RoundResult {
  std::vector<TrialUpdate> updates;            // by flight
  std::vector<std::vector<Finding>> findings;  // by flight, in seed order; on rank 0 only
  std::uint64_t evaluations = 0;               // on this rank
};

// Collective. Each trial searches its next seeds against the coverage as it stands: rank 0
// partitions, all ranks search, the guides' bitmaps merge by OR, and outcomes go to rank 0.
// Guides that are no bitmaps get their additions back from there, in seed order.
RoundResult run_round(const Communicator& world, BatcherCache& batchers,
                      std::span<const ActiveTrial> actives);

}  // namespace dxrun
