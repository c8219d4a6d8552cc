#include "study/analysis/statistics.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include <boost/math/distributions/binomial.hpp>
#include <boost/math/distributions/normal.hpp>
#include <boost/math/distributions/students_t.hpp>

namespace dxrun {
namespace {

constexpr double kZ95 = 1.959963984540054;

double tail_of(std::size_t tests) { return kSignificance / 2 / static_cast<double>(tests); }

double variance_of(const Sample& values) {
  const double centre = mean(values);
  double squares = 0;
  for (const double value : values) squares += (value - centre) * (value - centre);
  return squares / (static_cast<double>(values.size()) - 1);
}

// Twice each value's rank, minus the mean of those. Ties share a rank.
Sample centred_ranks(const Sample& sample) {
  auto sorted = sample;
  std::ranges::sort(sorted);
  return sample_over(sample, [&](double value) {
    const auto ties = std::ranges::equal_range(sorted, value);
    return (ties.begin() - sorted.begin()) - (sorted.end() - ties.end());
  });
}

// Zeros are dropped. Counts tie all the time, so up to 200 pairs the distribution over all signs
// is built exactly. Beyond that it is as good as normal.
PairedTest signed_rank_test(const Sample& differences) {
  auto values = without_gaps(differences);
  PairedTest test{values.size()};
  if (values.empty()) return test;
  std::erase(values, 0);
  auto ranks = centred_ranks(sample_over(values, [](double value) { return std::abs(value); }));
  double signed_sum = 0;
  double total = 0;
  double squares = 0;
  for (std::size_t i = 0; auto& rank : ranks) {
    rank += static_cast<double>(values.size() + 1);  // doubled, so that tied ranks are whole
    signed_sum += std::copysign(rank, values[i++]);
    total += rank;
    squares += rank * rank;
  }
  test.side = signed_sum > 0 ? 1 : (signed_sum < 0 ? -1 : 0);
  if (values.size() > 200) {
    test.p = std::erfc(std::abs(signed_sum) / std::sqrt(2 * squares));
    return test;
  }
  Sample chances(static_cast<std::size_t>((total - std::abs(signed_sum)) / 2) + 1);
  chances[0] = 1;
  for (const double rank : ranks) {
    const auto step = static_cast<std::size_t>(rank);
    for (auto sum = chances.size(); sum-- > 0;)
      chances[sum] = (chances[sum] + (sum >= step ? chances[sum - step] : 0)) / 2;
  }
  test.p = std::min(1.0, 2 * std::accumulate(chances.begin(), chances.end(), 0.0));
  return test;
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

Interval confidence_interval(const Sample& sample, std::size_t tests) {
  const auto values = without_gaps(sample);
  if (values.size() < 2) return {};
  const auto count = static_cast<double>(values.size());
  // A few counts or ranks are often equal by chance, which would make any effect look certain.
  if (std::ranges::min(values) == std::ranges::max(values) &&
      (count == 2 || (values.front() != 0 && std::exp2(-count) > tail_of(tests))))
    return {};
  const double centre = mean(values);
  const double t = quantile(boost::math::students_t{count - 1}, 1 - tail_of(tests));
  const double half = t * std::sqrt(variance_of(values) / count);
  return {centre - half, centre + half};
}

Interval median_interval(const Sample& sample) {
  auto values = without_gaps(sample);
  std::ranges::sort(values);
  const boost::math::binomial below{static_cast<double>(values.size()), 0.5};
  std::size_t outside = 0;
  while (cdf(below, static_cast<double>(outside)) < kSignificance / 2) ++outside;
  return outside == 0 ? Interval{} : Interval{values[outside - 1], values[values.size() - outside]};
}

Interval half_sample_interval(const Sample& estimates, std::size_t tests) {
  const double centre = mean(estimates);
  const double half = (confidence_interval(estimates, tests).high - centre) *
                      std::sqrt(without_gaps(estimates).size());
  return {centre - half, centre + half};
}

Row with_interval(const std::string& name, double value, Interval interval) {
  return {{name, value}, {name + "_low", interval.low}, {name + "_high", interval.high}};
}

Interval wilson_interval(const Sample& sample) {
  const auto count = static_cast<double>(without_gaps(sample).size());
  const double share = mean(sample) / 100;
  const double z = kZ95;
  const double centre = share + (z * z / (2 * count));
  const double half = z * std::sqrt((share * (1 - share) / count) + (z * z / (4 * count * count)));
  const double scale = 100 / (1 + (z * z / count));
  return {share == 0 ? 0 : (centre - half) * scale, share == 1 ? 100 : (centre + half) * scale};
}

Interval exact_interval(double hits, double count, std::size_t tests) {
  using boost::math::binomial;
  return {100 * binomial::find_lower_bound_on_p(count, hits, tail_of(tests)),
          100 * binomial::find_upper_bound_on_p(count, hits, tail_of(tests))};
}

double sign_test_p_value(double one_way, double other_way) {
  const boost::math::binomial either{one_way + other_way, 0.5};
  return std::min(1.0, 2 * cdf(either, std::min(one_way, other_way)));
}

Interval paired_difference_interval(double losses, double gains, double count, std::size_t tests) {
  const double z = quantile(complement(boost::math::normal{}, tail_of(tests)));
  const double lost = (losses + 1) / (count + 2);
  const double gained = (gains + 1) / (count + 2);
  const double net = lost - gained;
  const double half = z * std::sqrt((lost + gained - (net * net)) / (count + 2));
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
  return sample_over(p_values, [&](double p) {
    double largest = 0;
    for (std::size_t i = 0; i < sorted.size() && sorted[i] <= p; ++i)
      largest = std::max(largest, static_cast<double>(sorted.size() - i) * sorted[i]);
    return std::isnan(p) ? p : std::min(largest, 1.0);
  });
}

// With n pairs no p-value is below 2 / 2^n, and Holm's first hurdle is the level over the tests.
int repetitions_needed(std::size_t tests) {
  return static_cast<int>(std::ceil(std::log2(2 * static_cast<double>(tests) / kSignificance)));
}

std::vector<PairedTest> paired_tests(const std::vector<Sample>& family) {
  auto tests = to_vector(family, signed_rank_test);
  const auto p_values = sample_over(tests, &PairedTest::p);
  const int needed = repetitions_needed(std::max<std::size_t>(1, without_gaps(p_values).size()));
  for (std::size_t i = 0; const double p : holm(p_values)) {
    tests[i].p_holm = p;
    tests[i++].pairs_needed = needed;
  }
  return tests;
}

double spearman(const Sample& a, const Sample& b) {
  return spearman_of_ranks(spearman_ranks(a), spearman_ranks(b));
}

Sample spearman_ranks(const Sample& sample) {
  return without_gaps(sample).size() < sample.size() ? Sample{} : centred_ranks(sample);
}

double spearman_of_ranks(const Sample& a, const Sample& b) {
  if (a.empty() || b.empty()) return kNoValue;
  const auto dot = [](const Sample& u, const Sample& v) {
    return std::inner_product(u.begin(), u.end(), v.begin(), 0.0);
  };
  return ratio(dot(a, b), std::sqrt(dot(a, a) * dot(b, b)));
}

double partial_correlation(double ab, double ac, double bc) {
  return ratio(ab - (ac * bc), std::sqrt((1 - (ac * ac)) * (1 - (bc * bc))));
}

}  // namespace dxrun
