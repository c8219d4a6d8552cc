#include "parallel/queue_server.hpp"

#include <algorithm>

#include "parallel/stop.hpp"

namespace dxrun {

QueueServer::QueueServer(const Communicator& world, Journal* journal, WorkQueue::Call& call,
                         Send send, bool has_worked)
    : world_{world},
      journal_{journal},
      call_{call},
      send_{std::move(send)},
      has_worked_{has_worked} {
  timings_.activities.push_back(call.activity);
  for (auto& job : std::exchange(call.jobs, {})) scheduler_.add(std::move(job));
}

Bytes QueueServer::parcel_of(std::span<const std::uint64_t> records) const {
  Bytes parcel;
  for (; !records.empty() && parcel.size() < kParcelBytes; records = records.subspan(1))
    journal_->copy_record(records.front(), parcel);
  return parcel;
}

bool QueueServer::must_stop() const {
  return (stop_is_asked_ || stop_is_asked()) && has_worked_ && call_.is_saved && call_.is_saved();
}

void QueueServer::send(int rank, ToClient message) {
  const auto lacked =
      std::span{notices_}.subspan(std::exchange(notices_sent_[rank], notices_.size()));
  if (rank > 0) message.notices.assign(lacked.begin(), lacked.end());
  send_(rank, std::move(message));
}

void QueueServer::follow(Worker::Orders orders) {
  constexpr std::size_t kMostNoticeBytes = 1 << 20;
  for (auto& job : orders.jobs) scheduler_.add(std::move(job));
  for (auto& notice : orders.notices)
    notice_bytes_ += notices_.emplace_back(std::move(notice)).size();
  if (!orders.needs_all_ranks && notice_bytes_ < kMostNoticeBytes) return;
  for (int rank = 1; rank < world_.size(); ++rank) send(rank, {ToClient::Kind::kNotices});
  notices_.clear();
  notice_bytes_ = 0;
  std::ranges::fill(notices_sent_, 0);
}

void QueueServer::deal() {
  constexpr std::size_t kMostBytesInTransit = 32 << 20;
  if (is_ending_) return;
  const bool stopping = must_stop();
  if (call_.worker != nullptr) follow(call_.worker->advance(stopping));
  is_ending_ = (call_.worker == nullptr || call_.worker->is_settled()) &&
               (stopping || (running_.empty() && !scheduler_.has_waiting()));
  for (int rank = 0; is_ending_ && rank < world_.size(); ++rank) send_(rank, {});
  while (!is_ending_ && early_bytes_ + world_.unsent_bytes() < kMostBytesInTransit) {
    auto next = scheduler_.next(/*only_urgent=*/stopping);
    if (!next) return;
    auto& [rank, job] = *next;
    auto parcel = parcel_of(job.records);
    running_[job.index] = timings_.jobs.size();
    timings_.jobs.push_back(
        {timings_.activities.size() - 1, job.index, rank, job.share, job.for_worker});
    send(rank, {ToClient::Kind::kJob, std::move(job), std::move(parcel)});
  }
}

QueueServer::Summary QueueServer::summary() const {
  return {has_worked_, !running_.empty() || scheduler_.has_waiting() ||
                           (call_.worker != nullptr && call_.worker->has_more())};
}

void QueueServer::receive(int rank, ToServer message) {
  stop_is_asked_ = stop_is_asked_ || message.stop_is_asked;
  if (message.has_ended) ++ended_;
  if (message.parts_done > 0 && call_.advance) call_.advance(message.parts_done);
  if (!message.wanted_records.empty())
    send_(rank, {.kind = ToClient::Kind::kParcel, .parcel = parcel_of(message.wanted_records)});
  scheduler_.release(rank, message.released);
  for (auto& result : message.results) take(rank, std::move(result));
  deal();
}

void QueueServer::take(int rank, JobResult result) {
  const auto place = running_.extract(result.index).mapped();
  timings_.jobs[place].seconds = result.seconds;
  scheduler_.finish(rank);
  early_bytes_ += result.value.size();
  early_.emplace(place, std::move(result));
  for (; !early_.empty() && (!call_.in_order || early_.begin()->first == next_row_); ++next_row_) {
    auto due = std::move(early_.extract(early_.begin()).mapped());
    early_bytes_ -= due.value.size();
    for (auto& job : call_.take(std::move(due))) scheduler_.add(std::move(job));
  }
  has_worked_ = has_worked_ || (call_.is_saved && call_.is_saved());
}

}  // namespace dxrun
