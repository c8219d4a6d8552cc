#pragma once

#include <string>
#include <vector>

#include "base/table.hpp"

namespace dxrun {

// One value for each repetition. NaN stands for a repetition that has none.
using Sample = std::vector<double>;

Sample without_gaps(Sample sample);
double mean(const Sample& sample);
double median(const Sample& sample);
// The chance that a value of `a` exceeds one of `b`, with ties as a half: the area under the ROC
// curve.
double share_above(const Sample& a, const Sample& b);
// The columns name, name_min and name_max.
Row mean_and_range(const std::string& name, const Sample& sample);

// Repetition by repetition.
Sample differences(const Sample& a, const Sample& b);
Sample mean_by_repetition(const std::vector<Sample>& samples);

struct Interval {
  double low = kNoValue;
  double high = kNoValue;
};
// Student's 95% interval for the mean. NaN with fewer than two values.
Interval confidence_interval(const Sample& sample);
// Wilson's 95% interval, in percent, for a sample of 0s and 100s.
Interval wilson_interval(const Sample& sample);

}  // namespace dxrun
