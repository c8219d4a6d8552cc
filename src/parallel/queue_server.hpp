#pragma once

#include "parallel/protocol.hpp"
#include "parallel/scheduling.hpp"
#include "parallel/work_queue.hpp"

namespace dxrun {

// Rank 0's part in one call of the work queue: it gives out jobs and their records, and takes the
// results.
class QueueServer {
 public:
  using Send = std::function<void(int rank, ToClient)>;
  struct Summary {
    bool has_worked = false;
    bool stopped = false;  // with jobs left
  };

  // `has_worked` says whether this attempt has got further than the last.
  QueueServer(const Communicator& world, Journal* journal, WorkQueue::Call& call, Send send,
              bool has_worked);

  void receive(int rank, ToServer message);
  // Gives out what it can, or else tells the ranks that the call is over.
  void deal();
  // Once every rank has ended.
  bool is_over() const { return ended_ == world_.size(); }
  Summary summary() const;

 private:
  // Adds the notices that the rank lacks.
  void send(int rank, ToClient message);
  void follow(Worker::Orders orders);
  Bytes parcel_of(std::span<const std::uint64_t> records) const;
  void take(int rank, JobResult result);
  bool must_stop() const;

  const Communicator& world_;
  Journal* journal_;
  WorkQueue::Call& call_;
  Send send_;
  bool has_worked_;
  Timings& timings_ = world_.timings();
  JobScheduler scheduler_{world_.size()};
  std::map<std::uint64_t, std::size_t> running_;  // each job's row in the timings
  std::map<std::size_t, JobResult> early_;        // by that row
  std::vector<Bytes> notices_;                    // that some rank lacks
  std::size_t notice_bytes_ = 0;
  std::vector<std::size_t> notices_sent_ = std::vector<std::size_t>(world_.size());  // of those
  std::size_t early_bytes_ = 0;
  std::size_t next_row_ = timings_.jobs.size();
  bool stop_is_asked_ = false;  // on another rank
  bool is_ending_ = false;
  int ended_ = 0;
};

}  // namespace dxrun
