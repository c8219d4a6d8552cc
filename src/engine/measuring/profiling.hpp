#pragma once

#include "parallel/communicator.hpp"
#include "parallel/progress.hpp"
#include "search/batching/batcher_cache.hpp"

namespace dxrun {

// Collective. Takes the profile from rank 0's cache, or computes it across the ranks, with the back
// end that searches, and caches it.
Profile profile_of(const Communicator& world, BatcherCache& batchers,
                   const std::shared_ptr<const Model>& model, const CriterionSetup& setup,
                   const std::vector<std::size_t>& traced, const ProgressListener& listener);

}  // namespace dxrun
