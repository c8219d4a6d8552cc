#pragma once

#include "engine/trial.hpp"
#include "parallel/work_queue.hpp"
#include "search/batching/batcher_cache.hpp"

namespace dxrun {

// The neurons of one profile, and those among them whose values it keeps for each input.
struct ProfileRequest {
  NeuronMap neurons;
  std::vector<std::size_t> traced;
};

// Collective. Takes the profiles from rank 0's cache. Those that it lacks are computed across the
// ranks in one pass over the set, with the back end that searches, and cached.
std::vector<Profile> profiles_of(WorkQueue& queue, BatcherCache& batchers,
                                 const std::shared_ptr<const Model>& model, const ProfileSet& set,
                                 std::span<const ProfileRequest> requests);

}  // namespace dxrun
