#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/ranges.hpp"
#include "base/table.hpp"

namespace dxrun {

// One value for each repetition. NaN stands for a repetition that has none.
using Sample = std::vector<double>;

inline constexpr double kSignificance = 0.05;

// The number that `of` gives for each item. It may be a pointer to a member.
Sample sample_over(const auto& items, const auto& of) {
  return to_vector(items, [&](const auto& item) -> double { return std::invoke(of, item); });
}

Sample without_gaps(Sample sample);
double mean(const Sample& sample);
double median(const Sample& sample);
// The chance that a value of `a` exceeds one of `b`, with ties as a half: the area under the ROC
// curve.
double a12(const Sample& a, const Sample& b);
// The columns name, name_min and name_max.
Row mean_and_range(const std::string& name, const Sample& sample);

// Repetition by repetition.
Sample differences(const Sample& a, const Sample& b);
Sample mean_by_repetition(const std::vector<Sample>& samples);

struct Interval {
  double low = kNoValue;
  double high = kNoValue;
};
// Student's 95% interval for the mean. NaN with fewer than two values, with two equal ones, and
// with equal ones other than 0 that are too few for the sign test. Here and below, an interval
// gets the share of 5% that is left to each of `tests` intervals.
Interval confidence_interval(const Sample& sample, std::size_t tests = 1);
// Order statistics that enclose the median at 95% or more. NaN with fewer than six values.
Interval median_interval(const Sample& sample);
// Half of the inputs give an estimate that differs from the one on all about as much as that one
// does from the truth. So this is the 95% interval, given estimates on several random halves.
Interval half_sample_interval(const Sample& estimates, std::size_t tests = 1);
// The columns name, name_low and name_high.
Row with_interval(const std::string& name, double value, Interval interval);
// Wilson's 95% interval, in percent, for a sample of 0s and 100s.
Interval wilson_interval(const Sample& sample);

// Clopper and Pearson's, in percent. Unlike Wilson's, it holds however small the count is.
Interval exact_interval(double hits, double count, std::size_t tests);
// For the percentage of `count` pairs that are `losses`, less that of the `gains`. Unlike
// Student's, it has a width even where there are none of either (Bonett and Price 2012).
Interval paired_difference_interval(double losses, double gains, double count, std::size_t tests);

// The two-sided test that a pair is as likely to go either way.
double sign_test_p_value(double one_way, double other_way);

// Student's two-sided test that the mean is 0. NaN with fewer than three values.
double t_test_p_value(const Sample& differences);
// Holm's correction. NaN is no test.
Sample holm(const Sample& p_values);
// The fewest pairs with which one of so many signed-rank tests can pass Holm's correction.
int repetitions_needed(std::size_t tests);

// Whether one arm does better than another: Wilcoxon's two-sided signed-rank test.
struct PairedTest {
  std::size_t pairs = 0;
  double p = kNoValue;
  int side = 0;  // the sign that the ranks lean to
  double p_holm = kNoValue;
  int pairs_needed = 0;

  bool shows(int sign) const { return p_holm <= kSignificance && side == sign; }
  bool has_too_few_pairs() const { return !shows(side) && std::cmp_less(pairs, pairs_needed); }
};
// Tests each sample of differences, with Holm's correction over those that have any.
std::vector<PairedTest> paired_tests(const std::vector<Sample>& family);

// Spearman's rho, with mean ranks for ties. NaN where a sample is constant or has gaps.
double spearman(const Sample& a, const Sample& b);
// The same in two steps, for a sample that meets many others.
Sample spearman_ranks(const Sample& sample);
double spearman_of_ranks(const Sample& a, const Sample& b);
// The correlation of a and b with c held fixed, from those of the three pairs.
double partial_correlation(double ab, double ac, double bc);

}  // namespace dxrun
