#include "parallel/scheduling.hpp"

#include <algorithm>
#include <queue>

#include "base/ranges.hpp"

namespace dxrun {

std::vector<std::uint32_t> partition(std::span<const double> costs, int ranks) {
  auto order = indices_below(costs.size());
  // Equal costs go in a scattered order. In their own, one rank would get the same seed of every
  // arm, and a hard seed is hard in all of them.
  std::ranges::sort(order, {}, [&](std::size_t unit) {
    return std::pair{-costs[unit], static_cast<std::uint32_t>(unit * 0x9e3779b1U)};
  });
  std::priority_queue<std::pair<double, std::uint32_t>> idlest;  // minus the load, and the rank
  for (int rank = 0; rank < ranks; ++rank) idlest.emplace(0, rank);
  std::vector<std::uint32_t> owners(costs.size());
  for (const auto unit : order) {
    const auto [slack, rank] = idlest.top();
    idlest.pop();
    owners[unit] = rank;
    idlest.emplace(slack - costs[unit], rank);
  }
  return owners;
}

std::optional<std::pair<int, Job>> JobScheduler::next() {
  // From so many ranks on, rank 0 only serves the others. That costs at most 3%.
  constexpr std::size_t kRanksToOnlyServe = 32;
  constexpr std::size_t kPlentyPerRank = 4;
  if (waiting_.empty()) return std::nullopt;
  // A whole job would hold up the shared ones, and other jobs wait for those.
  const double share = waiting_.begin()->second.share;
  std::optional<int> least;
  for (auto rank = static_cast<int>(held_.size());
       rank-- > (held_.size() >= kRanksToOnlyServe ? 1 : 0);) {
    if ((share < 1 || shared_jobs_[rank] == 0) && (!least || held_[rank] < held_[*least]))
      least = rank;
  }
  // Work in reserve hides the wait for rank 0's answer, but toward the end it would be uneven.
  const double room = waiting_.size() > kPlentyPerRank * held_.size() ? kMostHeld : 1;
  if (!least || held_[*least] + share > room) return std::nullopt;
  held_[*least] += share;
  if (share < 1) ++shared_jobs_[*least];
  return std::pair{*least, std::move(waiting_.extract(waiting_.begin()).mapped())};
}

void JobScheduler::finish(int rank, double share) {
  held_[rank] -= share;
  if (share < 1) --shared_jobs_[rank];
}

}  // namespace dxrun
