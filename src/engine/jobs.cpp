#include "engine/jobs.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "base/bytes.hpp"
#include "parallel/scheduling.hpp"
#include "parallel/stop.hpp"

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

JobQueue::JobQueue(const Communicator& world, const std::string& activity,
                   std::vector<JobOrder> orders, std::size_t jobs_per_rank)
    : world_{world},
      orders_{std::move(orders)},
      jobs_per_rank_{jobs_per_rank},
      call_(world.timings().calls.size()) {
  // Then the jobs of a wave are alike, and the last wave, which cannot be evened out, is the
  // lightest.
  std::ranges::stable_sort(orders_, std::greater{}, &JobOrder::cost);
  world.timings().calls.push_back({activity, jobs_per_rank});
}

std::vector<JobResult> JobQueue::run_wave(const Input& input, const Work& work) {
  auto& timings = world_.timings();
  const auto wave = std::span{orders_}.first(
      world_.is_root() ? wave_size(orders_, jobs_per_rank_, world_.size()) : 0);
  std::vector<double> costs;
  for (const auto& order : wave) costs.push_back(order.cost);
  const auto owners = partition(costs, world_.size());
  // Inputs can be large, so rank 0 holds one at a time.
  std::vector<JobResult> mine;
  const auto share_of = [&](std::uint32_t rank) {
    std::vector<std::size_t> jobs;
    for (std::size_t i = 0; i < wave.size(); ++i) {
      if (owners[i] == rank) jobs.push_back(wave[i].job);
    }
    return jobs;
  };
  for (const auto job : from_bytes<std::size_t>(
           world_.scatter([&](std::uint32_t rank) { return to_bytes(share_of(rank)); })))
    mine.push_back({job});
  for (std::uint32_t rank = 1; input && world_.is_root() && std::cmp_less(rank, world_.size());
       ++rank) {
    for (const auto job : share_of(rank)) world_.send(rank, input(job));
  }
  for (auto& job : mine) {
    if (input && !world_.is_root()) job.bytes = world_.receive();
  }
  for (std::size_t i = 0; i < mine.size(); ++i) {
    if (input && world_.is_root()) mine[i].bytes = input(mine[i].job);
    const Stopwatch watch;
    mine[i].bytes = work(mine[i].job, std::move(mine[i].bytes));
    mine[i].seconds = watch.cpu_seconds();
    timings.totals.working += watch.seconds();
    if (stop_is_asked()) mine.resize(i + 1);
  }
  world_.wait_for_all();

  std::vector<JobResult> results;
  std::map<std::size_t, double> seconds;
  for (const auto& message : world_.gather(world_.is_root() ? "" : pack(mine))) {
    for (auto& result : message.empty() ? std::exchange(mine, {}) : unpack<JobResult>(message)) {
      seconds[result.job] = result.seconds;
      results.push_back(std::move(result));
    }
  }
  for (std::size_t i = 0; i < wave.size(); ++i) {
    const auto& [job, cost, bytes] = wave[i];
    if (seconds.contains(job))
      timings.jobs.push_back({call_, owners[i], job, cost, bytes, seconds[job]});
  }
  strike(results);
  return results;
}

void JobQueue::run_in_order(const Input& input, const Work& work,
                            const std::function<void(std::size_t, Bytes)>& take) {
  std::map<std::size_t, Bytes> early;
  for (std::size_t next = 0; world_.broadcast(orders_.empty() ? "done" : "").empty();) {
    for (auto& result : run_wave(input, work)) early[result.job] = std::move(result.bytes);
    for (; early.contains(next); early.erase(next++)) take(next, std::move(early[next]));
  }
}

std::vector<JobOrder> JobQueue::alike(std::size_t count) {
  std::vector<JobOrder> orders;
  while (orders.size() < count) orders.push_back({orders.size()});
  return orders;
}

void JobQueue::strike(std::span<const JobResult> done) {
  std::set<std::size_t> jobs;
  for (const auto& result : done) jobs.insert(result.job);
  std::erase_if(orders_, [&](const JobOrder& order) { return jobs.contains(order.job); });
}

}  // namespace dxrun
