#pragma once

#include "engine/finding_stream.hpp"
#include "engine/trial.hpp"

namespace dxrun {

// How much a trial's confirmed findings amount to, without the seeds that already differ.
struct Variety {
  double distinct = kNoValue;  // inputs; NaN where the trial keeps none
  double blank = kNoValue;     // findings of one value throughout; NaN also for a table
  // By model: the findings on which it alone differs from two or more others.
  std::vector<double> odd_one_out;
};

Variety variety_of(const Trial& trial, FindingStream& findings);

}  // namespace dxrun
