#pragma once

#include "parallel/work_queue.hpp"
#include "search/batching/batcher_cache.hpp"

namespace dxrun {

// Collective. Takes the profile from rank 0's cache, or computes it across the ranks, with the back
// end that searches, and caches it.
Profile profile_of(WorkQueue& queue, BatcherCache& batchers,
                   const std::shared_ptr<const Model>& model, const CriterionSetup& setup,
                   const std::vector<std::size_t>& traced);

}  // namespace dxrun
