#include "study/statistics.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace dxrun {

Sample without_gaps(Sample sample) {
  std::erase_if(sample, [](double value) { return std::isnan(value); });
  return sample;
}

double mean(const Sample& sample) {
  const auto values = without_gaps(sample);
  return ratio(std::accumulate(values.begin(), values.end(), 0.0), values.size());
}

Row mean_and_range(const std::string& name, const Sample& sample) {
  const auto values = without_gaps(sample);
  return {{name, mean(values)},
          {name + "_min", values.empty() ? kNoValue : std::ranges::min(values)},
          {name + "_max", values.empty() ? kNoValue : std::ranges::max(values)}};
}

}  // namespace dxrun
