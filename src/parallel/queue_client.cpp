#include "parallel/queue_client.hpp"

#include "parallel/stop.hpp"

namespace dxrun {
namespace {

// A look for messages can give the core away, so a busy rank does not look after every pass.
constexpr std::chrono::microseconds kBetweenExchanges{2000};

// Adds to `account` the time of an action, less what that has put into any account itself.
template <class Action>
void charge(Timings::Totals& totals, double& account, Action action) {
  const Stopwatch watch;
  const double before = totals.shared();
  action();
  account += watch.seconds() - (totals.shared() - before);
}

}  // namespace

QueueClient::QueueClient(const Communicator& world, Journal* journal, WorkQueue::Call& call,
                         bool has_worked)
    : world_{world}, call_{call} {
  if (!world.is_root()) return;
  const auto send_to = [this](int rank, ToClient message) {
    rank == 0 ? receive(std::move(message)) : world_.send(rank, pack(message));
  };
  server_.emplace(world, journal, call, send_to, has_worked);
}

void QueueClient::receive(ToClient message) {
  for (const auto& notice : std::exchange(message.notices, {})) call_.worker->hear(notice);
  switch (message.kind) {
    case ToClient::Kind::kJob:
      return jobs_.push_back(std::move(message));
    case ToClient::Kind::kParcel:
      next_parcel_ = std::move(message.parcel);
      return;
    case ToClient::Kind::kNotices:
      return;
    case ToClient::Kind::kEnd:
      is_ending_ = true;
      return jobs_.clear();
  }
}

void QueueClient::send(ToServer message) {
  message.stop_is_asked = stop_is_asked();
  if (server_) {
    charge(totals_, totals_.serving, [&] { server_->receive(0, std::move(message)); });
  } else {
    charge(totals_, totals_.communication, [&] { world_.send(0, pack(message)); });
  }
}

void QueueClient::exchange() {
  charge(totals_, server_ ? totals_.serving : totals_.communication, [&] {
    if (server_) server_->deal();
    while (const auto message = world_.poll()) {
      ++messages_;
      server_ ? server_->receive(message->sender, unpack<ToServer>(message->bytes))
              : receive(unpack<ToClient>(message->bytes));
    }
    if (!server_ && call_.worker != nullptr) call_.worker->advance(is_ending_);
  });
  exchanged_ = std::chrono::steady_clock::now();
}

void QueueClient::serve() {
  const bool in_haste = call_.worker != nullptr && call_.worker->is_in_haste();
  if (std::chrono::steady_clock::now() - exchanged_ > kBetweenExchanges / (in_haste ? 10 : 1))
    exchange();
}

// A rank that has just sent or received something expects more, and so looks again sooner.
void QueueClient::wait_until(const std::function<bool()>& done) {
  const auto activity = [&] { return messages_ + world_.unsent_bytes(); };
  charge(totals_, totals_.waiting, [&] {
    for (Stopwatch quiet; !done();) {
      const auto before = activity();
      exchange();
      if (activity() != before) quiet = {};
      if (!done()) nap(quiet.seconds());
    }
  });
}

// The next parcel is asked for at once, so that it travels while this one is read.
void QueueClient::open(Bytes parcel) {
  constexpr std::ptrdiff_t kMostWanted = 4096;
  parcel_ = std::move(parcel);
  const auto records = Journal::records_in(parcel_);
  records_.assign(records.begin(), records.end());
  records_received_ += records.size();
  const auto rest = std::span{job_.records}.subspan(records_received_);
  if (rest.empty()) return;
  send({.job = job_.index,
        .wanted_records = {rest.begin(), rest.begin() + std::min(std::ssize(rest), kMostWanted)}});
}

Bytes QueueClient::await_parcel() {
  wait_until([&] { return next_parcel_.has_value(); });
  return std::exchange(next_parcel_, {}).value_or("");
}

std::optional<std::string_view> QueueClient::next_record() {
  if (records_.empty() && records_received_ < job_.records.size()) open(await_parcel());
  if (records_.empty()) return std::nullopt;
  const auto record = records_.front();
  records_.pop_front();
  return record;
}

JobResult QueueClient::run_whole(ToClient message) {
  const Stopwatch watch;
  const double served = totals_.serving;
  job_ = std::move(message.job);
  records_received_ = 0;
  open(std::move(message.parcel));
  auto value = call_.work(job_, *this);
  if (records_received_ < job_.records.size()) await_parcel();  // or the next job would get it
  return {job_.index, std::move(value),
          std::max(0.0, watch.cpu_seconds() - (totals_.serving - served))};
}

bool QueueClient::has_work() const {
  return !jobs_.empty() || (call_.worker != nullptr && call_.worker->can_step());
}

std::vector<JobResult> QueueClient::work() {
  if (jobs_.empty()) return call_.worker->step(is_ending_);
  auto message = std::move(jobs_.front());
  jobs_.pop_front();
  held_ += message.job.share;
  std::vector<JobResult> results;
  if (message.job.for_worker) {
    call_.worker->start(message.job);
  } else {
    results.push_back(run_whole(std::move(message)));
  }
  return results;
}

// Slots come free long before a job's slowest search ends, so room for more is worth a message.
void QueueClient::report(std::vector<JobResult> results) {
  const double load = call_.worker != nullptr ? call_.worker->load() : 0;
  if (results.empty() && JobScheduler::room_at(load) <= JobScheduler::room_at(held_)) return;
  send({std::move(results), std::exchange(held_, load) - load});
}

QueueServer::Summary QueueClient::run() {
  const auto may_end = [&] {
    return is_ending_ && (call_.worker == nullptr || call_.worker->is_settled());
  };
  while (wait_until([&] { return has_work() || may_end(); }), has_work()) {
    std::vector<JobResult> results;
    charge(totals_, totals_.working, [&] { results = work(); });
    report(std::move(results));
    serve();
  }
  send({.has_ended = true});
  if (server_) wait_until([&] { return server_->is_over(); });
  // With no further look for messages, since rank 0 may already be in its next call.
  for (const Stopwatch waiting; world_.unsent_bytes() > 0;) nap(waiting.seconds());
  return server_ ? server_->summary() : QueueServer::Summary{};
}

}  // namespace dxrun
