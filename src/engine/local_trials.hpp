#pragma once

#include <list>

#include "engine/searcher.hpp"
#include "engine/trial_log.hpp"

namespace dxrun {

// The share of a rank that a trial takes where one rank searches it alone: its rounds fill no
// vector, so spreading them gains nothing. Nothing where its searches go to all ranks.
std::optional<double> local_share(const Trial& trial, const Backend& backend);

// The trials that one rank searches alone. A job ends when its trial has finished, or has grown too
// long to hold and to lose. Its result is a PackedUpdate.
class LocalTrials {
 public:
  LocalTrials(Searcher& searcher, const Backend& backend, Calibrations& calibrations,
              Timings::Totals& totals);
  ~LocalTrials();

  void start(const Job& job, const TrialResult& result);
  // After a turn of the searcher: begins the rounds that can, and adds the jobs that have ended.
  void go_on(bool stopping, std::vector<JobResult>& ended);
  double load() const;

 private:
  struct Run;

  void open(Run& run);

  Searcher& searcher_;
  const Backend& backend_;
  Calibrations& calibrations_;
  Timings::Totals& totals_;
  std::list<Run> runs_;
};

}  // namespace dxrun
