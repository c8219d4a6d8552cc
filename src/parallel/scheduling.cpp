#include "parallel/scheduling.hpp"

#include <algorithm>
#include <numeric>
#include <queue>

namespace dxrun {

std::vector<std::uint32_t> partition(std::span<const double> costs, int ranks) {
  std::vector<std::size_t> order(costs.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater{}, [&](std::size_t unit) { return costs[unit]; });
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

}  // namespace dxrun
