#pragma once

#include "base/ranges.hpp"
#include "parallel/communicator.hpp"
#include "parallel/job.hpp"
#include "parallel/progress.hpp"
#include "parallel/serialize.hpp"
#include "store/journal.hpp"

namespace dxrun {

// The results of one call's jobs in rank 0's journal. A resumed run makes the same calls in the
// same order, so a call's number tells it apart.
class JobLog {
 public:
  JobLog(Journal* journal, std::uint64_t call) : journal_{journal}, call_{call} {}

  // Those of earlier attempts; none off rank 0.
  std::vector<JobResult> replay();
  void append(const JobResult& result);

 private:
  Journal* journal_;
  std::uint64_t call_;
};

// Spreads independent jobs over the ranks, as they come free. All ranks make the same calls, and
// only the jobs that rank 0 passes count. Results may be of any type that pack() takes.
class WorkQueue {
 public:
  struct Call {
    std::string activity;
    std::vector<Job> jobs;
    Work work;  // does the jobs that are not for the worker
    // Takes a result on rank 0, and returns the jobs that can now start.
    std::function<std::vector<Job>(JobResult)> take;
    // Results are taken in the order in which their jobs went out: that of the list, at equal cost.
    bool in_order = false;
    // Whether a later attempt would find the results taken so far. Only then can the call stop.
    std::function<bool()> is_saved;
    Worker* worker = nullptr;
    // Takes on rank 0 what the jobs pass to JobInput::advance.
    std::function<void(std::uint64_t)> advance;
  };

  // `journal` is null off rank 0, and for a command that keeps none.
  explicit WorkQueue(const Communicator& world, ProgressListener listener = {},
                     Journal* journal = nullptr);

  // Gives all ranks work(job, input) of jobs 0 to n - 1. It is journalled, and shows progress.
  template <class Result, class Function>
  std::vector<Result> map(const std::string& activity, std::vector<Job> jobs, Function work) {
    return to_vector(map_bytes(activity, std::move(jobs), packing<Result>(work)),
                     [](Bytes& bytes) { return unpack<Result>(std::exchange(bytes, {})); });
  }

  // Gives take(index, result) on rank 0 each result, and holds only a few at a time. They come in
  // order, unless the call can stop.
  template <class Result, class Function, class Take>
  void for_each(const std::string& activity, std::vector<Job> jobs, Function work, Take take,
                const std::function<bool()>& is_saved = {},
                const std::function<void(std::uint64_t)>& advance = {}) {
    const auto unpacking = [&](JobResult result) {
      take(result.index, unpack<Result>(std::exchange(result.value, {})));
      return std::vector<Job>{};
    };
    run({activity, std::move(jobs), packing<Result>(work), unpacking, !is_saved, is_saved, nullptr,
         advance});
  }

  // Throws Stopped on all ranks where a stop is asked for and jobs are left.
  void run(Call call);

  // Gives all ranks what make() returns on rank 0.
  template <class Make>
  auto from_root(Make make) const {
    const auto bytes = world_.broadcast(world_.is_root() ? pack(make()) : Bytes{});
    return unpack<decltype(make())>(bytes);
  }
  // For what must happen once, such as writing a file. The others do not wait for it.
  void on_root(const std::function<void()>& action) const;

  JobLog next_job_log() { return {journal_, job_logs_++}; }
  void tell(const Progress& progress) const;

  const Communicator& world() const { return world_; }
  Journal* journal() const { return journal_; }

 private:
  template <class Result, class Function>
  static Work packing(Function& work) {
    return [&](const Job& job, JobInput& input) { return pack<Result>(work(job, input)); };
  }
  std::vector<Bytes> map_bytes(const std::string& activity, std::vector<Job> jobs, Work work);

  const Communicator& world_;
  ProgressListener listener_;
  Journal* journal_;
  std::uint64_t job_logs_ = 0;
  bool has_worked_ = false;
};

}  // namespace dxrun
