#include "study/analysis/statistics.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include <boost/math/distributions/normal.hpp>
#include <boost/math/distributions/students_t.hpp>

namespace dxrun {
namespace {

constexpr double kZ95 = 1.959963984540054;

Interval wilson_around(double share, double count, double z) {
  const double centre = share + (z * z / (2 * count));
  const double half = z * std::sqrt((share * (1 - share) / count) + (z * z / (4 * count * count)));
  const double scale = 100 / (1 + (z * z / count));
  return {share == 0 ? 0 : (centre - half) * scale, share == 1 ? 100 : (centre + half) * scale};
}

}  // namespace
namespace {

double variance_of(const Sample& values) {
  const double centre = mean(values);
  double squares = 0;
  for (const double value : values) squares += (value - centre) * (value - centre);
  return squares / (static_cast<double>(values.size()) - 1);
}

// Less their mean.
Sample centred_ranks(const Sample& sample) {
  auto sorted = sample;
  std::ranges::sort(sorted);
  Sample ranks;
  for (const double value : sample) {
    const auto ties = std::ranges::equal_range(sorted, value);
    ranks.push_back(
        static_cast<double>((ties.begin() - sorted.begin()) - (sorted.end() - ties.end())));
  }
  return ranks;
}

}  // namespace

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

double a12(const Sample& a, const Sample& b) {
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
  const double t = quantile(boost::math::students_t{count - 1}, 0.975);
  const double half = t * std::sqrt(variance_of(values) / count);
  return {centre - half, centre + half};
}

Interval half_sample_interval(const Sample& estimates) {
  const double centre = mean(estimates);
  const double half =
      (confidence_interval(estimates).high - centre) * std::sqrt(without_gaps(estimates).size());
  return {centre - half, centre + half};
}

Row with_interval(const std::string& name, double value, Interval interval) {
  return {{name, value}, {name + "_low", interval.low}, {name + "_high", interval.high}};
}

Interval wilson_interval(const Sample& sample) {
  const auto count = static_cast<double>(without_gaps(sample).size());
  return wilson_around(mean(sample) / 100, count, kZ95);
}

Interval wilson_interval(double hits, double count, std::size_t tests) {
  const double z = quantile(complement(boost::math::normal{}, 0.025 / static_cast<double>(tests)));
  return wilson_around(ratio(hits, count), count, z);
}

Interval paired_difference_interval(double losses, double gains, double count) {
  const double lost = (losses + 1) / (count + 2);
  const double gained = (gains + 1) / (count + 2);
  const double net = lost - gained;
  const double half = kZ95 * std::sqrt((lost + gained - (net * net)) / (count + 2));
  return {100 * std::max(net - half, -1.0), 100 * std::min(net + half, 1.0)};
}

double t_test_p_value(const Sample& differences) {
  const auto values = without_gaps(differences);
  if (values.size() < 3) return kNoValue;
  const auto count = static_cast<double>(values.size());
  // Equal values have no t. The sign test still applies.
  if (std::ranges::min(values) == std::ranges::max(values))
    return values.front() == 0 ? 1 : std::exp2(1 - count);
  const double t = std::abs(mean(values)) / std::sqrt(variance_of(values) / count);
  return 2 * cdf(boost::math::students_t{count - 1}, -t);
}

Sample holm(const Sample& p_values) {
  auto sorted = without_gaps(p_values);
  std::ranges::sort(sorted);
  Sample adjusted;
  for (const double p : p_values) {
    double largest = 0;
    for (std::size_t i = 0; i < sorted.size() && sorted[i] <= p; ++i)
      largest = std::max(largest, static_cast<double>(sorted.size() - i) * sorted[i]);
    adjusted.push_back(std::isnan(p) ? p : std::min(largest, 1.0));
  }
  return adjusted;
}

double spearman(const Sample& a, const Sample& b) {
  if (without_gaps(a).size() < a.size() || without_gaps(b).size() < b.size()) return kNoValue;
  const auto x = centred_ranks(a);
  const auto y = centred_ranks(b);
  const auto dot = [](const Sample& u, const Sample& v) {
    return std::inner_product(u.begin(), u.end(), v.begin(), 0.0);
  };
  return ratio(dot(x, y), std::sqrt(dot(x, x) * dot(y, y)));
}

double partial_correlation(double ab, double ac, double bc) {
  return ratio(ab - (ac * bc), std::sqrt((1 - (ac * ac)) * (1 - (bc * bc))));
}

}  // namespace dxrun
