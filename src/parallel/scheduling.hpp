// Which rank gets which work. No result depends on it.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "parallel/job.hpp"

namespace dxrun {

// Cuts a run of searches, each of which fills that share of a rank, into shards, and returns their
// sizes. Large shards come first and save messages; the small ones even out the end. `under_way`
// counts these and all others that have not ended.
std::vector<std::size_t> partition(std::size_t searches, std::size_t under_way, double share_each,
                                   int ranks);

// The costliest job, or among equals the earliest, goes to the rank that holds the least, once that
// has room. A rank holds either its worker's jobs or others, since those would hold these up.
class JobScheduler {
 public:
  explicit JobScheduler(int ranks) : ranks_(ranks) {}

  // Of a rank that holds so much: 2 for any job, 1 for one in reserve, or 0.
  static int room_at(double held);

  void add(Job job);
  // A job that can go out now, and its rank.
  std::optional<std::pair<int, Job>> next(bool only_urgent = false);
  // A job gives its share back as it goes, and all of it by its end.
  void release(int rank, double share) { ranks_[rank].held -= share; }
  void finish(int rank);
  bool has_waiting() const { return !waiting_.empty(); }

 private:
  struct Rank {
    double held = 0;  // the shares of its jobs
    std::size_t jobs = 0;
    bool for_worker = false;  // as those are
  };

  std::multimap<double, Job, std::greater<>> waiting_;
  std::size_t waiting_for_workers_ = 0;
  std::vector<Rank> ranks_;
};

}  // namespace dxrun
