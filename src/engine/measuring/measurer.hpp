#pragma once

#include <list>

#include "engine/finding_stream.hpp"
#include "engine/measuring/calibrations.hpp"
#include "engine/trial_result.hpp"

namespace dxrun {

// Scores trials by their measures. The arms of a repetition have the same seeds, so it keeps recent
// suites of seeds. The trials must outlive it.
class Measurer {
 public:
  Measurer(BatcherCache& batchers, Calibrations& calibrations)
      : batchers_{batchers}, calibrations_{calibrations} {}

  // Each measure of one model over the seeds that a trial searched and its findings' valid forms.
  // The measures come first, in order, and then the layers of those that are wanted by layer.
  std::vector<Coverage> score(const TrialResult& result, std::size_t model,
                              FindingStream& findings);

  struct Tallied {
    std::shared_ptr<Suite> suite;
    std::uint64_t non_finite = 0;
    std::uint64_t unscored = 0;
  };

 private:
  struct Kept {
    std::vector<const ModelCoverage*> blanks;
    const Dataset* data;
    std::span<const std::uint32_t> seeds;
    std::vector<Tallied> suites;  // by measure
    std::size_t bytes = 0;
  };

  const std::vector<Tallied>& of_seeds(const TrialResult& result, const Models& one,
                                       const std::vector<const ModelCoverage*>& blanks,
                                       FindingStream& job);

  BatcherCache& batchers_;
  Calibrations& calibrations_;
  std::list<Kept> kept_;  // the latest first
};

}  // namespace dxrun
