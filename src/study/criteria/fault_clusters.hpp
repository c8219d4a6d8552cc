#pragma once

#include <map>

#include "base/files.hpp"

namespace dxrun {

// A model's mispredicted inputs, grouped by their likely cause (Aghababaeyan et al. 2023): for each
// such row of the seeds' split, its cluster, or -1 where it is in none.
using FaultClusters = std::map<std::uint32_t, std::int64_t>;

// From a CSV file with the columns index and cluster. Throws an InputError.
FaultClusters read_fault_clusters(const fs::path& path);

}  // namespace dxrun
