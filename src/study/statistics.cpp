#include "study/statistics.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include <boost/math/distributions/students_t.hpp>

namespace dxrun {

Sample without_gaps(Sample sample) {
  std::erase_if(sample, [](double value) { return std::isnan(value); });
  return sample;
}

double mean(const Sample& sample) {
  const auto values = without_gaps(sample);
  return ratio(std::accumulate(values.begin(), values.end(), 0.0), values.size());
}

double median(const Sample& sample) {
  auto values = without_gaps(sample);
  std::ranges::sort(values);
  return values.empty() ? kNoValue
                        : std::midpoint(values[(values.size() - 1) / 2], values[values.size() / 2]);
}

double share_above(const Sample& a, const Sample& b) {
  auto sorted = b;
  std::ranges::sort(sorted);
  double wins = 0;
  for (const double value : a) {
    const auto ties = std::ranges::equal_range(sorted, value);
    wins +=
        static_cast<double>(ties.begin() - sorted.begin()) + (static_cast<double>(ties.size()) / 2);
  }
  return ratio(wins, a.size() * b.size());
}

Row mean_and_range(const std::string& name, const Sample& sample) {
  const auto values = without_gaps(sample);
  return {{name, mean(values)},
          {name + "_min", values.empty() ? kNoValue : std::ranges::min(values)},
          {name + "_max", values.empty() ? kNoValue : std::ranges::max(values)}};
}

Sample differences(const Sample& a, const Sample& b) {
  Sample result(a.size());
  std::ranges::transform(a, b, result.begin(), std::minus{});
  return result;
}

Sample mean_by_repetition(const std::vector<Sample>& samples) {
  Sample result(samples.at(0).size());
  for (const auto& sample : samples)
    std::ranges::transform(result, sample, result.begin(), std::plus{});
  for (auto& value : result) value /= static_cast<double>(samples.size());
  return result;
}

Interval confidence_interval(const Sample& sample) {
  const auto values = without_gaps(sample);
  if (values.size() < 2) return {};
  const auto count = static_cast<double>(values.size());
  const double centre = mean(values);
  double squares = 0;
  for (const double value : values) squares += (value - centre) * (value - centre);
  const double t = quantile(boost::math::students_t{count - 1}, 0.975);
  const double half = t * std::sqrt(squares / (count - 1) / count);
  return {centre - half, centre + half};
}

Interval wilson_interval(const Sample& sample) {
  constexpr double kZ = 1.959963984540054;
  const auto count = static_cast<double>(without_gaps(sample).size());
  const double share = mean(sample) / 100;
  const double centre = share + (kZ * kZ / (2 * count));
  const double half =
      kZ * std::sqrt((share * (1 - share) / count) + (kZ * kZ / (4 * count * count)));
  const double scale = 100 / (1 + (kZ * kZ / count));
  return {share == 0 ? 0 : (centre - half) * scale, share == 1 ? 100 : (centre + half) * scale};
}

}  // namespace dxrun
