#pragma once

#include <list>

#include "engine/trial_log.hpp"

namespace dxrun {

// The share of a rank that a trial takes where one rank searches it alone: its rounds fill no
// vector, so spreading them gains nothing. Nothing where all ranks must search it together.
std::optional<double> local_share(const Trial& trial, const Backend& backend);

// What one rank has made of a trial from its start.
struct LocalResult {
  PackedUpdate packed;
  std::vector<Timings::Search> costs;
};

// The trials that one rank searches alone. Each goes through the same rounds as it would on all
// ranks, but starts its next as soon as its last is over. A job ends when its trial has finished,
// or has grown too long to hold and to lose.
class LocalTrials final : public Worker {
 public:
  using TrialOf = std::function<const TrialResult&(const Job&)>;

  LocalTrials(BatcherCache& batchers, Calibrations& calibrations, Timings::Totals& totals,
              TrialOf trial_of);
  ~LocalTrials() override;

  void start(const Job& job) override;
  std::vector<JobResult> step(bool stopping) override;

 private:
  struct Run;

  // One pass for each set of models.
  void turn(bool stopping);

  BatcherCache& batchers_;
  Calibrations& calibrations_;
  Timings::Totals& totals_;
  TrialOf trial_of_;
  std::list<Run> runs_;
  std::vector<JobResult> ended_;
};

}  // namespace dxrun
