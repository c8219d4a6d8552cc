#pragma once

#include <functional>
#include <limits>

#include "engine/messages.hpp"

namespace dxrun {

struct JobOrder {
  std::size_t job = 0;
  double cost = 1;        // relative to the others of its call
  std::size_t bytes = 0;  // of its input
};

// Independent jobs, which go out to the ranks in waves. Those bound what is in transit, and what a
// kill loses. Only rank 0's orders count.
class JobQueue {
 public:
  using Input = std::function<Bytes(std::size_t job)>;
  using Work = std::function<Bytes(std::size_t job, Bytes input)>;

  JobQueue(const Communicator& world, const std::string& activity, std::vector<JobOrder> orders,
           std::size_t jobs_per_rank);

  // Collective. Rank 0 gets the results, in no particular order. A rank that is asked to stop
  // leaves out the rest of its jobs after the first; they stay in the queue.
  std::vector<JobResult> run_wave(const Input& input, const Work& work);
  // Collective. Runs all waves, and gives rank 0 the results in the order of the jobs.
  void run_in_order(const Input& input, const Work& work,
                    const std::function<void(std::size_t job, Bytes)>& take);
  static std::vector<JobOrder> alike(std::size_t count);
  // Takes out jobs that an earlier attempt did.
  void strike(std::span<const JobResult> done);

 private:
  const Communicator& world_;
  std::vector<JobOrder> orders_;
  std::size_t jobs_per_rank_;
  std::uint32_t call_;
};

}  // namespace dxrun
