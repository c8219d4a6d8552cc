// Which rank gets which work. No result depends on it. analysis/dxreport/scaling.py simulates both
// rules, and tests hold the two together.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "parallel/job.hpp"

namespace dxrun {

// For a round. The rank that gets each unit of work: the costliest first, each to the rank with the
// least so far. Among equals the highest rank wins, since rank 0 also keeps the journal.
std::vector<std::uint32_t> partition(std::span<const double> costs, int ranks);

// The most work that a rank holds, in whole jobs.
inline constexpr double kMostHeld = 2;

// For the work queue. The costliest job, or among equals the earliest, goes to the rank that holds
// the least, once that has room. A job that takes a whole rank passes over ranks that run shared
// ones.
class JobScheduler {
 public:
  explicit JobScheduler(int ranks) : held_(ranks), shared_jobs_(ranks) {}

  void add(Job job) { waiting_.emplace(job.cost, std::move(job)); }
  // A job that can go out now, and its rank.
  std::optional<std::pair<int, Job>> next();
  void finish(int rank, double share);
  bool has_waiting() const { return !waiting_.empty(); }

 private:
  std::multimap<double, Job, std::greater<>> waiting_;
  std::vector<double> held_;      // the shares of each rank's jobs
  std::vector<int> shared_jobs_;  // how many of them have a share below 1
};

}  // namespace dxrun
