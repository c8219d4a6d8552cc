#pragma once

#include <deque>

#include "parallel/queue_server.hpp"

namespace dxrun {

// A rank's part in one call of the work queue: it does the jobs that it is given. On rank 0 it also
// keeps the server going.
class QueueClient final : private JobInput {
 public:
  QueueClient(const Communicator& world, Journal* journal, WorkQueue::Call& call, bool has_worked);

  // Until the call is over. The summary is rank 0's alone.
  QueueServer::Summary run();

 private:
  std::optional<std::string_view> next_record() override;
  void serve() override;
  void advance(std::uint64_t parts) override { send({.parts_done = parts}); }

  void receive(ToClient message);
  void send(ToServer message);
  // Handles the messages that have arrived.
  void exchange();
  void wait_until(const std::function<bool()>& done);
  bool has_work() const;
  std::vector<JobResult> work();
  void report(std::vector<JobResult> results);
  JobResult run_whole(ToClient message);
  void open(Bytes parcel);
  Bytes await_parcel();

  const Communicator& world_;
  WorkQueue::Call& call_;
  Timings::Totals& totals_ = world_.timings().totals;
  std::optional<QueueServer> server_;
  std::deque<ToClient> jobs_;  // not yet started
  double held_ = 0;            // the shares of the started jobs, as rank 0 counts them
  std::size_t messages_ = 0;   // received
  bool is_ending_ = false;
  std::chrono::steady_clock::time_point exchanged_;

  // Of the whole job in hand.
  Job job_;
  std::size_t records_received_ = 0;
  Bytes parcel_;
  std::deque<std::string_view> records_;  // in that parcel, and not yet read
  std::optional<Bytes> next_parcel_;
};

}  // namespace dxrun
