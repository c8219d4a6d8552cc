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
    double serving = 0;        // rank 0 in a farm: giving orders and taking reports
    double writing = 0;        // the journal and the result
    std::uint64_t collectives = 0;
    std::uint64_t bytes = 0;  // that it sent or received, outside a farm

    double shared() const { return working + waiting + communication + serving; }
  };

  // Rank 0 keeps these two, in the order in which they were partitioned.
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
    std::uint32_t call = 0;
    std::uint32_t rank = 0;
    std::uint64_t job = 0;
    double expected = 0;
    std::uint64_t bytes = 0;
    double seconds = 0;
  };
  // One that a farm gave out, in that order.
  struct Errand {
    std::uint64_t call = 0;
    bool is_job = false;
    std::uint64_t trial = 0;
    std::uint64_t arm = 0;
    std::uint64_t round_size = 0;
    int rank = 0;
    std::uint64_t report = 0;  // the place of its own among the reports
    std::uint64_t bytes = 0;   // of the order and the report
    double seconds = 0;
    double serving_seconds = 0;  // of rank 0
  };
  struct Call {
    std::string activity;
    std::uint64_t jobs_per_rank = 0;  // in a wave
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
  std::deque<Search> solo;  // `unit` is the trial, and `round` that trial's
  std::vector<Errand> errands;
  std::uint32_t rounds = 0;
  std::vector<Call> calls;
  std::vector<Job> jobs;
  Stopwatch since_start;
  double phases_seconds = 0;
};

}  // namespace dxrun
