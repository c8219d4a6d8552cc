#pragma once

#include <map>

#include "engine/trial.hpp"
#include "parallel/work_queue.hpp"
#include "search/batching/batcher_cache.hpp"

namespace dxrun {

// A rank's profiles, and its criteria calibrated on them.
class Calibrations {
 public:
  // Collective. Gets the profiles that the trials' guides and measures need.
  void prepare(WorkQueue& queue, BatcherCache& batchers, std::span<const Trial> trials);

  const ModelCoverage& blank(const CriterionSetup& setup, const std::shared_ptr<const Model>& model,
                             const ParallelMap& parallel = {});
  // An empty suite. It must not outlive this object.
  ModelCoverage start(const CriterionSetup& setup, const std::shared_ptr<const Model>& model) {
    return blank(setup, model).branch();
  }

 private:
  using ProfileKey = std::tuple<std::shared_ptr<const Model>, std::string,
                                std::shared_ptr<const Dataset>, std::size_t>;
  static ProfileKey key_of(const CriterionSetup& setup, const std::shared_ptr<const Model>& model);

  std::map<ProfileKey, Profile> profiles_;
  std::map<std::pair<std::shared_ptr<const Criterion>, ProfileKey>, ModelCoverage> blanks_;
};

// Collective. Takes the profile from rank 0's cache, or computes it across the ranks, with the back
// end that searches, and caches it.
Profile profile_of(WorkQueue& queue, BatcherCache& batchers,
                   const std::shared_ptr<const Model>& model, const CriterionSetup& setup,
                   const std::vector<std::size_t>& traced);

}  // namespace dxrun
