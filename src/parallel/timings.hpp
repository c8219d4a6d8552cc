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
    double waiting = 0;        // for the other ranks to finish theirs
    double communication = 0;  // in all other MPI calls, which includes waiting for rank 0
    double serving = 0;        // rank 0 in the work queue: giving out jobs and taking results
    double writing = 0;        // the journal and the result
    std::uint64_t collectives = 0;
    std::uint64_t bytes = 0;  // that it sent or received, in collective calls
    double searching = 0;
    double searching_cpu = 0;
    double in_jobs = 0;  // in the calls of the work queue, but for searching
    std::uint64_t evaluations = 0;
    double peak_bytes = 0;

    double shared() const { return working + waiting + communication + serving; }
  };

  // Rank 0 keeps these two, in the order in which they were given out.
  struct Search {
    std::uint32_t round = 0;
    std::uint32_t unit = 0;
    std::uint32_t batch = 0;  // neighbours of one batch can share a back end's slots
    std::uint32_t rank = 0;
    double expected = 0;
    float slot_seconds = 0;  // of the passes that it was in, whole
    float own_seconds = 0;   // of its generator and guide
  };
  struct Job {
    std::uint64_t call = 0;
    std::uint64_t index = 0;
    int rank = 0;
    std::uint64_t finished = 0;  // the place of its result among the results; 0 without one
    double expected = 0;
    double share = 1;
    std::uint64_t bytes = 0;  // of its input and its result
    double seconds = 0;
    double serving_seconds = 0;  // of rank 0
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
  std::deque<Search> searches;
  std::deque<Search> local_searches;  // `unit` is the trial, and `round` that trial's
  std::uint32_t rounds = 0;
  std::vector<std::string> activities;  // by call of the work queue
  std::deque<Job> jobs;
  Stopwatch since_start;
  double phases_seconds = 0;
};

}  // namespace dxrun
