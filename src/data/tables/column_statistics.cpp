#include "data/tables/column_statistics.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <ranges>
#include <utility>

#include <fmt/format.h>

#include "base/ranges.hpp"
#include "data/tables/features.hpp"

namespace dxrun {
namespace {

constexpr std::size_t kMostCodes = 50;

Dataset load_all(const Rows& rows, const InputSpace& space) {
  return rows.load(
      space, {0, rows.count, {0, 1}, std::vector(rows.count, Dataset::kUnlabelled), rows.names});
}

// The range, mean and deviation of the numbers that are added to it.
class RunningSummary {
 public:
  void add(long double number, std::size_t times = 1) {
    if (times == 0) return;
    if (count_ == 0) first_ = number;
    count_ += times;
    sum_ += (number - first_) * times;
    squares_ += (number - first_) * (number - first_) * times;
    low_ = std::min(low_, static_cast<double>(number));
    high_ = std::max(high_, static_cast<double>(number));
    whole_ = whole_ && std::floor(static_cast<double>(number)) == static_cast<double>(number);
  }

  std::size_t count() const { return count_; }

  Survey::Column column(std::string name) const {
    if (count_ == 0) return {std::move(name)};
    const auto offset = sum_ / count_;
    const auto variance = std::max((squares_ / count_) - (offset * offset), 0.0L);
    return {.name = std::move(name),
            .low = low_,
            .high = high_,
            .mean = static_cast<double>(first_ + offset),
            .deviation = static_cast<double>(std::sqrt(variance)),
            .whole = whole_};
  }

 private:
  // The sums are taken from the first number, so that large numbers keep their differences.
  long double first_ = 0;
  long double sum_ = 0;
  long double squares_ = 0;
  double low_ = INFINITY;
  double high_ = -INFINITY;
  std::size_t count_ = 0;
  bool whole_ = true;
};

// One for each place along the channel axis. The zeros are added at once, so that a wide sparse
// row costs little.
std::vector<Survey::Column> columns_of(const Dataset& data, const Axes& axes) {
  std::vector<RunningSummary> summaries(axes.channels());
  for (std::size_t row = 0; row < data.size(); ++row) {
    for (const auto& [element, value] : data.space().entries(data.encoded(row)))
      summaries[axes.channel_of(element)].add(value);
  }
  const auto total = data.size() * axes.size() / summaries.size();
  std::vector<Survey::Column> columns;
  for (auto& summary : summaries) {
    summary.add(0, total - summary.count());
    columns.push_back(summary.column(fmt::format("channel{}", columns.size() + 1)));
  }
  return columns;
}

// `counts` has each value's rows. The share of the rows whose value occurs once estimates the
// chance that a new row has a value that is still unseen (Good 1953), which may be a tenth.
bool are_codes(const std::map<long double, std::size_t>& counts, std::size_t rows) {
  const auto once = std::ranges::count(counts | std::views::values, 1);
  return !counts.empty() && counts.size() <= kMostCodes && 3 * counts.size() <= rows &&
         std::cmp_less_equal(once, std::max<std::size_t>(rows / 10, 1)) &&
         counts.rbegin()->first - counts.begin()->first >= counts.size();
}

Survey::Column column_of(const Feature& feature, const std::vector<Cell>& cells) {
  if (feature.is_text()) return {.name = feature.name, .whole = false, .is_text = true};
  const Feature plain;
  RunningSummary summary;
  std::map<long double, std::size_t> counts;
  bool has_long_digits = false;
  for (const auto& cell : cells) {
    const auto number = number_in(cell);
    if (std::isnan(number)) continue;
    summary.add(number);
    if (counts.size() <= kMostCodes && ++counts[number] > 1) continue;
    has_long_digits =
        has_long_digits || plain.value_of(static_cast<float>(number)) != number_cell(number);
  }
  auto column = summary.column(feature.name);
  column.looks_coded = column.whole && are_codes(counts, summary.count());
  column.has_long_digits = has_long_digits;
  column.needs_doubles = feature.needs_doubles;
  return column;
}

}  // namespace

void describe_features(Survey& survey, const Rows& rows, const SurveyHints& hints) {
  auto features = to_vector(rows.features(), [](auto& name) { return Feature{name}; });
  // Lists of features have no columns to read, and their groups would be those of chance.
  if (!rows.columns) {
    const auto data = load_all(rows, InputSpace::table(features));
    survey.features = columns_of(data, data.space().axes());
    for (std::size_t i = 0; i < features.size(); ++i) survey.features[i].name = features[i].name;
    return;
  }
  const auto read = rows.columns(features);
  for (std::size_t i = 0; i < features.size(); ++i) {
    const auto cells = read(i, /*as_text=*/false);
    const ColumnReader parsed = [&](std::size_t /*feature*/, bool as_text) {
      return as_text ? read(i, as_text) : cells;
    };
    ColumnRules rules;
    if (hints.is_text(features[i].name)) rules.text = true;
    fit_to_column(features[i], i, rules, {&parsed, 1});
    survey.features.push_back(column_of(features[i], cells));
  }
  survey.one_hot_groups = find_one_hot_groups(load_all(rows, InputSpace::table(features)));
}

// One scale for all would drown a quiet sensor, or one whose values lie far from the others'. So
// the channels are along the axis whose least deviation is the furthest below that of the whole.
void describe_tensors(Survey& survey, const Rows& rows) {
  constexpr double kTellingRatio = 2;
  survey.axes = {rows.extents};
  const auto data = load_all(rows, InputSpace::tensor(survey.axes, {Feature{}}));
  survey.features = columns_of(data, survey.axes);
  double least = survey.features.front().deviation / kTellingRatio;
  for (int axis = 0; axis < std::ssize(rows.extents); ++axis) {
    const auto columns = columns_of(data, {rows.extents, axis});
    const auto is_quieter = [&](const auto& one) {
      return one.deviation > 0 && one.deviation < least;
    };
    if (std::ranges::none_of(columns, is_quieter)) continue;
    for (const auto& column : columns) least = is_quieter(column) ? column.deviation : least;
    survey.axes.channel_axis = axis;
    survey.features = columns;
  }
}

}  // namespace dxrun
