#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <utility>
#include <vector>

#include "base/clock.hpp"

namespace dxrun {

// Where one rank's time goes. Nothing here has any bearing on a result.
struct Timings {
  struct Totals {
    double working = 0;        // in its own searches and jobs
    double waiting = 0;        // for work, and in collective calls
    double communication = 0;  // sending messages and taking them in
    double serving = 0;        // rank 0 in the work queue: giving out jobs and taking results
    double writing = 0;        // the journal and the result
    std::uint64_t collectives = 0;
    std::uint64_t bytes = 0;  // that it sent or received, in collective calls
    double searching = 0;
    double searching_cpu = 0;
    double in_jobs = 0;      // in the calls of the work queue, but for searching
    double empty_slots = 0;  // their share of the searches' passes
    double repeated = 0;     // in searches whose outcomes it has had to discard
    std::uint64_t evaluations = 0;
    double peak_bytes = 0;

    double shared() const { return working + waiting + communication + serving; }
  };

  // Rank 0 keeps these, in the order in which they were given out.
  struct Job {
    std::uint64_t call = 0;
    std::uint64_t index = 0;
    int rank = 0;
    double share = 1;
    bool for_worker = false;
    double seconds = 0;
  };

  // Adds the time since the last call, less what was spent working or in MPI, to that phase. It is
  // what a rank does alone or alike with all others, and more ranks do not shorten.
  void end_phase(const std::string& phase) {
    const double now = since_start.seconds() - totals.shared();
    auto entry = serial.begin();
    while (entry != serial.end() && entry->first != phase) ++entry;
    if (entry == serial.end()) entry = serial.emplace(entry, phase, 0);
    entry->second += now - std::exchange(phases_seconds, now);
  }

  Totals totals;
  std::vector<std::pair<std::string, double>> serial;
  std::vector<std::string> activities;  // by call of the work queue
  std::deque<Job> jobs;
  Stopwatch since_start;
  double phases_seconds = 0;
};

}  // namespace dxrun
