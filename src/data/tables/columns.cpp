#include "data/tables/columns.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "base/error.hpp"
#include "data/words.hpp"

namespace dxrun {
namespace {

using ExactNumbers = std::vector<long double>;

void hold_as_text(Feature& feature, std::size_t index, std::span<const ColumnReader> splits) {
  std::set<std::string> texts;
  for (const auto& read : splits) {
    for (const auto& cell : read(index, /*as_text=*/true)) texts.insert(to_text(cell));
  }
  if (texts.empty()) return;
  std::vector<Level> levels;
  for (const auto& text : texts) levels.push_back({static_cast<float>(levels.size()), text});
  feature.kind = Feature::Kind::kText;
  feature.integer = true;
  feature.low = 0;
  feature.high = levels.back().held;
  feature.level_list = std::make_shared<const std::vector<Level>>(std::move(levels));
}

// Every digit of a whole number may matter. Of other numbers, those matter that set them apart.
bool floats_would_blur(const ExactNumbers& numbers) {
  constexpr long double kTolerance = 1e-4;  // of the range
  long double error = 0;
  bool whole = true;
  for (const auto number : numbers) {
    if (static_cast<float>(number) == number) {
      whole = whole && static_cast<float>(number) == std::floor(static_cast<float>(number));
      continue;
    }
    error = std::max(error, std::abs(number - static_cast<float>(number)));
    whole = whole && number == std::floor(number);
  }
  const auto [low, high] = std::ranges::minmax(numbers);
  return error > 0 && (whole || (high > low && error > kTolerance * (high - low)));
}

// An origin that is a float can be added back in floats with only one rounding.
double origin_for(long double low, long double high) {
  if (std::abs(low) <= high - low) return 0;
  return std::abs(low) < 0x1p40L ? static_cast<float>(low) : static_cast<double>(low);
}

ExactNumbers distinct(ExactNumbers numbers) {
  std::ranges::sort(numbers);
  numbers.erase(std::ranges::unique(numbers).begin(), numbers.end());
  return numbers;
}

void require_two_groups(const Feature& feature, std::size_t groups) {
  if (groups >= 2) return;
  throw InputError{
      "the protected column {} has {} in the domain's tables, so there are no groups to compare. "
      "Add rows of another group{}",
      shown(feature.name), groups == 0 ? "no value" : "only one value",
      feature.is_text() ? "" : ", or give it a rule with bounds and codes = false"};
}

// A number between a protected column's values is no group. Only fractions that are too many to try
// are taken for a quantity. Where the rule allows no other numbers anyway, codes add nothing.
bool groups_need_codes(const Feature& feature, const ExactNumbers& values) {
  const auto is_whole = [](long double number) { return number == std::floor(number); };
  if (!std::ranges::all_of(values, is_whole)) return values.size() <= kMostTwins;
  return !feature.integer || values.front() != feature.low || values.back() != feature.high ||
         values.back() - values.front() >= values.size();
}

// Each number gets a float of its own: the nearest, or else the next that is free.
void hold_exactly(Feature& feature, const ExactNumbers& numbers, bool as_codes,
                  const ColumnRules& rules) {
  if (feature.needs_doubles) feature.origin = origin_for(numbers.front(), numbers.back());
  if (rules.low && feature.origin != 0)
    feature.low = static_cast<float>(*rules.low - feature.origin);
  if (rules.high && feature.origin != 0)
    feature.high = static_cast<float>(*rules.high - feature.origin);
  if (feature.integer) {
    feature.low = std::ceil(feature.low) + 0.0F;
    feature.high = std::floor(feature.high);
  }
  std::vector<Level> levels;
  float held = -INFINITY;
  for (const auto number : numbers) {
    const float nearest = static_cast<float>(number - feature.origin) + 0.0F;
    held = std::max(nearest, std::nextafter(held, INFINITY) + 0.0F);
    const auto value = number_cell(number);
    if (as_codes || held != nearest || feature.value_of(held) != value)
      levels.push_back({held, value});
    // Rounding must not carry a number past a bound that it keeps.
    const auto rounded = static_cast<double>(number);
    if (rules.low && rounded >= *rules.low) feature.low = std::min(feature.low, held);
    if (rules.high && rounded <= *rules.high) feature.high = std::max(feature.high, held);
  }
  // A bound is a double, so it may stand for a 64-bit integer beside it.
  if (rules.low == static_cast<double>(numbers.front()))
    feature.low = static_cast<float>(numbers.front() - feature.origin) + 0.0F;
  if (rules.high == static_cast<double>(numbers.back())) feature.high = held;
  if (levels.empty()) return;
  if (as_codes) {
    feature.kind = Feature::Kind::kCode;
    feature.low = std::max(feature.low, levels.front().held);
    feature.high = std::max(feature.low, std::min(feature.high, levels.back().held));
  }
  feature.level_list = std::make_shared<const std::vector<Level>>(std::move(levels));
}

}  // namespace

void fit_to_column(Feature& feature, std::size_t index, const ColumnRules& rules,
                   std::span<const ColumnReader> splits) {
  if (feature.one_hot >= 0) return;
  ExactNumbers numbers;
  std::set<std::string> words;
  bool gaps = false;
  for (const auto& read : splits) {
    for (const auto& cell : read(index, /*as_text=*/false)) {
      const auto number = number_in(cell);
      if (const auto* word = std::get_if<std::string>(&cell)) {
        words.insert(*word);
      } else if (std::isnan(number)) {
        gaps = true;
      } else if (std::abs(number) <= std::numeric_limits<float>::max()) {
        numbers.push_back(number);
      }
    }
  }
  // A few words among numbers are mistakes, which loading reports with their lines.
  const bool is_bounded = rules.low || rules.high || feature.integer;
  if (rules.text.value_or(!is_bounded && words.size() > numbers.size())) {
    hold_as_text(feature, index, splits);
    if (rules.is_protected) require_two_groups(feature, feature.levels().size());
    return;
  }
  feature.has_gaps = gaps;
  bool as_codes = rules.codes.value_or(false);
  if (rules.is_protected && rules.codes != false) {
    numbers = distinct(std::move(numbers));
    require_two_groups(feature, numbers.size());
    as_codes = as_codes || groups_need_codes(feature, numbers);
  }
  if (numbers.empty()) return;
  feature.needs_doubles = rules.exact.value_or(true) && floats_would_blur(numbers);
  if (as_codes || rules.exact.value_or(feature.needs_doubles))
    hold_exactly(feature, distinct(std::move(numbers)), as_codes, rules);
}

}  // namespace dxrun
