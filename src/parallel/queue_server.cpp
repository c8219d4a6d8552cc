#include "parallel/queue_server.hpp"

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

void QueueServer::deal() {
  constexpr std::size_t kMostBytesInTransit = 32 << 20;
  if (is_ending_) return;
  is_ending_ = must_stop() || (running_.empty() && !scheduler_.has_waiting());
  for (int rank = 0; is_ending_ && rank < world_.size(); ++rank) send_(rank, {});
  while (!is_ending_ && early_bytes_ + world_.unsent_bytes() < kMostBytesInTransit) {
    auto next = scheduler_.next();
    if (!next) return;
    const Stopwatch watch;
    auto& [rank, job] = *next;
    auto parcel = parcel_of(job.records);
    running_[job.index] = timings_.jobs.size();
    auto& row = timings_.jobs.emplace_back(Timings::Job{.call = timings_.activities.size() - 1,
                                                        .index = job.index,
                                                        .rank = rank,
                                                        .expected = job.cost,
                                                        .share = job.share,
                                                        .bytes = parcel.size()});
    send_(rank, {ToClient::Kind::kJob, std::move(job), std::move(parcel)});
    row.serving_seconds = watch.cpu_seconds();
  }
}

void QueueServer::receive(int rank, ToServer message) {
  stop_is_asked_ = stop_is_asked_ || message.stop_is_asked;
  if (message.has_ended) ++ended_;
  if (message.parts_done > 0 && call_.advance) call_.advance(message.parts_done);
  if (!message.wanted_records.empty()) {
    const Stopwatch watch;
    auto& row = timings_.jobs[running_.at(message.job)];
    auto parcel = parcel_of(message.wanted_records);
    row.bytes += parcel.size();
    send_(rank, {.kind = ToClient::Kind::kParcel, .parcel = std::move(parcel)});
    row.serving_seconds += watch.cpu_seconds();
  }
  for (auto& result : message.results) {
    take(rank, std::move(result));
    deal();
  }
}

void QueueServer::take(int rank, JobResult result) {
  const Stopwatch watch;
  const auto place = running_.extract(result.index).mapped();
  auto& row = timings_.jobs[place];
  row.finished = ++finished_;
  row.bytes += result.value.size();
  row.seconds = result.seconds;
  scheduler_.finish(rank, row.share);
  early_bytes_ += result.value.size();
  early_.emplace(place, std::move(result));
  for (; !early_.empty() && (!call_.in_order || early_.begin()->first == next_row_); ++next_row_) {
    auto due = std::move(early_.extract(early_.begin()).mapped());
    early_bytes_ -= due.value.size();
    for (auto& job : call_.take(std::move(due))) scheduler_.add(std::move(job));
  }
  has_worked_ = has_worked_ || (call_.is_saved && call_.is_saved());
  row.serving_seconds += watch.cpu_seconds();
}

}  // namespace dxrun
