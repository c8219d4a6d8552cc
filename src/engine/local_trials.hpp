#pragma once

#include <list>

#include "engine/round.hpp"

namespace dxrun {

// Whether one rank searches the trial on its own: its rounds fill no vector, so spreading them
// gains nothing. Only on lanes does that leave every bit as it is.
bool goes_solo(const Trial& trial, const Backend& backend);

// What one rank has made of a trial from its start.
struct Leg {
  TrialUpdate update;  // with no additions once it has finished
  std::vector<Finding> findings;
  std::vector<Timings::Search> costs;
};

// A rank's own trials. Each goes through the same rounds as in step with all ranks, but starts its
// next as soon as its last is over.
class LocalTrials {
 public:
  LocalTrials(BatcherCache& batchers, Calibrations& calibrations);
  ~LocalTrials();

  void start(const TrialResult& result);
  bool idle() const { return runs_.empty() && legs_.empty(); }
  // One pass for each set of models. Returns the trials that have finished, or have grown too long
  // to hold and to lose; or with `wind_down`, all whose round is over.
  std::vector<Leg> turn(bool wind_down);
  std::uint64_t evaluations() const { return evaluations_; }

 private:
  struct Run;

  BatcherCache& batchers_;
  Calibrations& calibrations_;
  std::list<Run> runs_;
  std::vector<Leg> legs_;
  std::uint64_t evaluations_ = 0;
};

}  // namespace dxrun
