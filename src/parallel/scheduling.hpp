#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace dxrun {

// The rank that gets each unit of work: the costliest first, each to the rank with the least so
// far. Among equals the highest rank wins, since rank 0 also keeps the journal.
std::vector<std::uint32_t> partition(std::span<const double> costs, int ranks);

}  // namespace dxrun
