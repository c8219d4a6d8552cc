#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <optional>

#include "base/bytes.hpp"

namespace dxrun {

// The cost of a job that other work waits for. It goes out first, and even while a call stops.
inline constexpr double kUrgent = std::numeric_limits<double>::infinity();

// A piece of work that one rank does.
struct Job {
  std::uint64_t index = 0;             // within its call of the work queue
  double cost = 1;                     // relative to the other jobs of the call
  std::vector<std::uint64_t> records;  // of rank 0's journal, which it reads one after the other
  double share = 1;                    // of a rank; only the worker's jobs may have another
  Bytes argument;
  bool for_worker = false;
};

// Jobs 0 to count - 1, of equal cost.
inline std::vector<Job> equal_jobs(std::size_t count) {
  std::vector<Job> jobs;
  while (jobs.size() < count) jobs.push_back({jobs.size()});
  return jobs;
}

struct JobResult {
  std::uint64_t index = 0;
  Bytes value;
  double seconds = 0;
};

// A job's records, which come from rank 0 a few at a time.
class JobInput {
 public:
  virtual ~JobInput() = default;

  // Valid until the next call. Nothing after the last.
  virtual std::optional<std::string_view> next_record() = 0;
  // A rank looks after messages only between jobs and in this, so a long job calls it often.
  virtual void serve() = 0;
  // Tells rank 0 that the job has done so many more of the parts that its progress is counted in.
  virtual void advance(std::uint64_t parts) = 0;
};

using Work = std::function<Bytes(const Job&, JobInput&)>;

// Runs a rank's jobs side by side, a moment at a time. Rank 0's also makes new jobs as the call
// goes on, and sends notices to those of the other ranks.
class Worker {
 public:
  struct Orders {
    std::vector<Bytes> notices;    // each rank gets them before its next job
    bool needs_all_ranks = false;  // so they go out at once
    std::vector<Job> jobs;
  };

  virtual ~Worker() = default;

  virtual void start(const Job& job) = 0;
  virtual bool can_step() const = 0;
  // A moment's work. Returns the jobs that have ended. While `stopping`, each ends at the first
  // point from which its work can go on later.
  virtual std::vector<JobResult> step(bool stopping) = 0;
  // How much of its jobs' shares still fills the rank.
  virtual double load() const = 0;

  virtual void hear(const Bytes& notice) = 0;
  // Goes on with what needs no job, at every look for messages. Only rank 0 gives orders. While
  // `stopping`, it begins nothing new.
  virtual Orders advance(bool stopping) = 0;
  // Whether other ranks wait for this one to advance.
  virtual bool is_in_haste() const = 0;
  // Whether nothing is under way that the call must not end without.
  virtual bool is_settled() const = 0;
  // On rank 0, whether it has left work for a later attempt.
  virtual bool has_more() const = 0;
};

}  // namespace dxrun
