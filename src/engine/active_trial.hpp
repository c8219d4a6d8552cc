#pragma once

#include "engine/measuring/calibrations.hpp"
#include "engine/trial_result.hpp"

namespace dxrun {

// Bounds the bitmaps and outcomes held at once. It shapes the rounds, so on the torch back end it
// is part of what decides a result's bits, and must never depend on the number of ranks.
inline constexpr std::size_t kMostActiveTrials = 1024;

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

  void add(Outcome outcome);
};

// A trial that is being searched, with its guides. Where all ranks search it, each holds one.
struct ActiveTrial {
  ActiveTrial(TrialResult& of, Calibrations& calibrations);

  bool finished() const { return is_finished_at(result->tally); }
  // With the guides and the corpus as they stand.
  bool is_finished_at(const Tally& tally) const;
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

}  // namespace dxrun
