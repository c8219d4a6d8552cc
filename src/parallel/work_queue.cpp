#include "parallel/work_queue.hpp"

#include "base/activity.hpp"
#include "parallel/queue_client.hpp"
#include "parallel/stop.hpp"

namespace dxrun {
namespace {

struct LoggedResult {
  std::uint64_t call = 0;
  JobResult result;
};

}  // namespace

std::vector<JobResult> JobLog::replay() {
  std::vector<JobResult> results;
  if (journal_ == nullptr) return results;
  journal_->replay(Journal::Kind::kJob, [&](const Bytes& payload) {
    auto logged = unpack<LoggedResult>(payload);
    if (logged.call == call_) results.push_back(std::move(logged.result));
    return logged.call == call_;
  });
  return results;
}

void JobLog::append(const JobResult& result) {
  journal_->append_step(Journal::Kind::kJob, pack(LoggedResult{call_, result}));
}

WorkQueue::WorkQueue(const Communicator& world, ProgressListener listener, Journal* journal)
    : world_{world}, listener_{std::move(listener)}, journal_{journal} {}

void WorkQueue::run(Call call) {
  const Activity activity{call.activity};
  auto& totals = world_.timings().totals;
  const Stopwatch watch;
  const double searched = totals.searching;
  const auto own = QueueClient{world_, journal_, call, has_worked_}.run();
  const auto summary = from_root([&] { return own; });
  totals.in_jobs += watch.seconds() - (totals.searching - searched);
  has_worked_ = summary.has_worked;
  if (summary.stopped) throw Stopped{};
}

std::vector<Bytes> WorkQueue::map_bytes(const std::string& activity, std::vector<Job> jobs,
                                        Work work) {
  auto log = next_job_log();
  std::vector<Bytes> values(jobs.size());
  std::vector<bool> is_done(jobs.size());
  for (auto& result : log.replay()) {
    values.at(result.index) = std::move(result.value);
    is_done[result.index] = true;
  }
  std::erase_if(jobs, [&](const Job& job) { return is_done.at(job.index); });
  Progress progress{activity, "jobs", values.size() - jobs.size(), values.size()};
  progress.replayed = progress.done > 0;
  if (!values.empty()) tell(progress);
  progress.replayed = false;
  const auto take = [&](JobResult result) {
    log.append(result);
    values[result.index] = std::move(result.value);
    ++progress.done;
    tell(progress);
    return std::vector<Job>{};
  };
  run({.activity = activity,
       .jobs = std::move(jobs),
       .work = std::move(work),
       .take = take,
       .is_saved = [] { return true; }});
  return from_root([&] { return std::move(values); });
}

void WorkQueue::on_root(const std::function<void()>& action) const {
  if (world_.is_root()) action();
}

void WorkQueue::tell(const Progress& progress) const {
  if (world_.is_root() && listener_) listener_(progress);
}

}  // namespace dxrun
