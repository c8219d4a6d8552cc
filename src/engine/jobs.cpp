#include "engine/jobs.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "engine/partition.hpp"
#include "engine/stop.hpp"

namespace dxrun {
namespace {

// analysis/dxreport/scaling.py repeats this rule, and a test holds the two together.
std::size_t wave_size(std::span<const JobOrder> orders, std::size_t jobs_per_rank,
                      std::size_t ranks) {
  constexpr std::size_t kBytesPerRank = 8 << 20;
  std::size_t size = 0;
  for (std::size_t bytes = 0; size < std::min(orders.size(), jobs_per_rank * ranks); ++size) {
    bytes += orders[size].bytes;
    if (size > 0 && size % ranks == 0 && bytes > kBytesPerRank * ranks) break;
  }
  return size;
}

}  // namespace

JobQueue::JobQueue(const World& world, const std::string& activity, std::vector<JobOrder> orders,
                   std::size_t jobs_per_rank)
    : world_{world},
      orders_{std::move(orders)},
      jobs_per_rank_{jobs_per_rank},
      call_(world.ledger().calls.size()) {
  // Then the jobs of a wave are alike, and the last wave, which cannot be evened out, is the
  // lightest.
  std::ranges::stable_sort(orders_, std::greater{}, &JobOrder::cost);
  world.ledger().calls.push_back({activity, jobs_per_rank});
}

std::vector<JobResult> JobQueue::run_wave(const Input& input, const Work& work) {
  auto& ledger = world_.ledger();
  const auto wave = std::span{orders_}.first(
      world_.is_root() ? wave_size(orders_, jobs_per_rank_, world_.size()) : 0);
  std::vector<double> costs;
  for (const auto& order : wave) costs.push_back(order.cost);
  const auto owners = partition(costs, world_.size());
  auto mine = unpack<JobResult>(world_.scatter([&](std::uint32_t rank) {
    std::vector<JobResult> share;
    for (std::size_t i = 0; i < wave.size(); ++i) {
      if (owners[i] == rank) share.push_back({wave[i].job, input ? input(wave[i].job) : Bytes{}});
    }
    return pack(share);
  }));

  for (std::size_t i = 0; i < mine.size(); ++i) {
    const Stopwatch watch;
    mine[i].bytes = work(mine[i].job, mine[i].bytes);
    ledger.totals.working += mine[i].seconds = watch.seconds();
    if (stop_is_asked()) mine.resize(i + 1);
  }
  world_.wait_for_all();

  std::vector<JobResult> results;
  std::map<std::size_t, double> seconds;
  for (const auto& message : world_.gather(pack(mine))) {
    for (auto& result : unpack<JobResult>(message)) {
      seconds[result.job] = result.seconds;
      results.push_back(std::move(result));
    }
  }
  for (std::size_t i = 0; i < wave.size(); ++i) {
    const auto& [job, cost, bytes] = wave[i];
    if (seconds.contains(job))
      ledger.jobs.push_back({call_, owners[i], job, cost, bytes, seconds[job]});
  }
  strike(results);
  return results;
}

void JobQueue::strike(std::span<const JobResult> done) {
  std::set<std::size_t> jobs;
  for (const auto& result : done) jobs.insert(result.job);
  std::erase_if(orders_, [&](const JobOrder& order) { return jobs.contains(order.job); });
}

}  // namespace dxrun
