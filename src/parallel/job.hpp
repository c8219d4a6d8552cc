#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "base/bytes.hpp"

namespace dxrun {

// A piece of work that one rank does.
struct Job {
  std::uint64_t index = 0;             // within its call of the work queue
  double cost = 1;                     // relative to the other jobs of the call
  std::vector<std::uint64_t> records;  // of rank 0's journal, which it reads one after the other
  double share = 1;                    // of a rank: less where several jobs run side by side
  Bytes argument;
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
  // Rank 0 answers the other ranks only between jobs and in this, so a long job calls it often.
  virtual void serve() = 0;
  // Tells rank 0 that the job has done so many more of the parts that its progress is counted in.
  virtual void advance(std::uint64_t parts) = 0;
};

using Work = std::function<Bytes(const Job&, JobInput&)>;

// Runs the jobs that take only a share of a rank, side by side.
class Worker {
 public:
  virtual ~Worker() = default;

  virtual void start(const Job& job) = 0;
  // A moment's work. Returns the jobs that have ended. While `stopping`, each ends at the first
  // point from which its work can go on later.
  virtual std::vector<JobResult> step(bool stopping) = 0;
};

}  // namespace dxrun
