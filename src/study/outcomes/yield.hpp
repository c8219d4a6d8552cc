#pragma once

#include "experiment/study.hpp"

namespace dxrun {

// What a trial's findings amount to, seeds that already differ left out. Means are NaN without any.
struct Yield {
  double findings = 0;
  double seeds_broken = 0;
  double faults = 0;   // distinct (model, its class for the seed, its class for the valid finding)
  double balance = 0;  // the entropy of the broken seeds' labels, over that of an even spread
  double l1 = 0;       // means, on the declared scale
  double l2 = 0;
  double relative_l2 = 0;  // over the seed's own norm
};

// Runs the trials, each with its yield as its analysis.
std::vector<TrialResult> run_with_yields(StudyContext& context, std::vector<Trial> trials,
                                         bool confirmed_only);
Yield yield_of(const TrialResult& result);

}  // namespace dxrun
