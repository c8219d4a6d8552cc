#include "engine/jobs.hpp"

#include <algorithm>

#include "engine/partition.hpp"
#include "engine/stop.hpp"

namespace dxrun {

std::vector<JobResult> run_jobs(const World& world, std::span<const std::size_t> jobs,
                                std::span<const double> costs,
                                const std::function<Bytes(std::size_t)>& input,
                                const std::function<Bytes(std::size_t, const Bytes&)>& work,
                                bool may_stop) {
  std::vector<Bytes> orders;
  if (world.is_root()) {
    std::vector<std::vector<JobResult>> by_rank(world.size());
    const auto owners = partition(costs, world.size());
    for (std::size_t i = 0; i < jobs.size(); ++i) {
      by_rank[owners[i]].push_back({jobs[i], input ? input(jobs[i]) : Bytes{}});
    }
    for (auto& share : by_rank) orders.push_back(pack(std::exchange(share, {})));
  }
  auto mine = unpack<JobResult>(world.scatter(std::exchange(orders, {})));
  for (std::size_t i = 0; i < mine.size(); ++i) {
    mine[i].bytes = work(mine[i].job, mine[i].bytes);
    if (may_stop && stop_is_asked()) mine.resize(i + 1);
  }
  std::vector<JobResult> results;
  for (const auto& message : world.gather(pack(mine))) {
    std::ranges::move(unpack<JobResult>(message), std::back_inserter(results));
  }
  return results;
}

}  // namespace dxrun
