#pragma once

#include "engine/finding_stream.hpp"
#include "engine/trial.hpp"

namespace dxrun {

// What one pass over a trial's findings shows, with the seeds that already differ left out. The
// table in study/outcomes/quantities.cpp gives each number its meaning. A mean of nothing is NaN.
struct Yield {
  double seeds_found = 0;
  double seeds_broken = 0;
  double seeds_broken_validly = 0;
  double distinct = 0;
  double blank = 0;
  double l1 = 0;
  double l2 = 0;
  double relative_l2 = 0;
  double found_l2 = 0;
  double label_entropy = 0;  // of the broken seeds, in nats; NaN where one has no label
  // By model: the confirmed findings on which it alone differs from two or more others.
  std::vector<double> odd_one_out;
};

Yield yield_of(const Trial& trial, FindingStream& findings);

}  // namespace dxrun
