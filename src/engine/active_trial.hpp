#pragma once

#include "engine/measuring/calibrations.hpp"
#include "engine/trial_result.hpp"

namespace dxrun {

// A trial's totals after one of its rounds.
struct CurvePoint {
  std::uint64_t seeds, steps, found, confirmed;
  double covered;
};

// What one or more rounds changed in one trial.
struct TrialUpdate {
  std::uint64_t trial = 0;
  Tally tally;
  std::vector<Finding> findings;    // in seed order
  std::vector<Addition> additions;  // to the guide, in order
  std::vector<RawInput> raw_inputs;
  // These follow from the above, in ActiveTrial::end_round.
  TrialState state = TrialState::kUnderWay;
  std::vector<Score> guided;
  std::vector<CurvePoint> curve;

  // Takes in a round's searches in seed order, for as long as the budget admits them.
  void add(const Trial& of, std::size_t position, Outcome outcome);
};

// A trial that is being searched, with its guides. Where all ranks search it, each holds one, and
// off rank 0 the tally has only what decides the next round: the searches done and, under a
// budget, the passes spent and the differences found.
struct ActiveTrial {
  ActiveTrial(TrialResult& of, Calibrations& calibrations);

  bool finished() const;
  // The search at a position in the next round.
  Task task(std::size_t position) const;
  void add(std::span<const Addition> additions);
  // Takes in one round, whose additions are the update's from `first_addition` on, and completes
  // the update.
  void end_round(TrialUpdate& update, std::size_t first_addition = 0);

  TrialResult* result;
  std::vector<ModelCoverage> guides;  // by model; empty without a guide
  std::unique_ptr<Corpus> corpus;     // null where the generator has none

 private:
  // The entries of the round that starts at that position, once they have been picked.
  mutable std::pair<std::size_t, std::vector<std::uint32_t>> picks_;
};

// Collective. Each trial searches its next seeds against the coverage as it stands: rank 0
// partitions, all ranks search, the guides' bitmaps merge by OR, and outcomes go to rank 0.
// Guides that are no bitmaps get their additions back from there, in seed order. Returns an update
// for each trial, with findings on rank 0 only.
std::vector<TrialUpdate> run_round(const Communicator& world, BatcherCache& batchers,
                                   std::span<const ActiveTrial> actives);

}  // namespace dxrun
