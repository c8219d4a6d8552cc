#include "input/feature.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

namespace dxrun {
namespace {

// The number with the fewest digits that rounds to this float, as a file most likely had it.
double as_written(float value) {
  if (value == std::floor(value)) return value;
  std::array<char, 32> text{};
  const auto* end = std::to_chars(text.begin(), text.end(), value).ptr;
  double number = value;
  std::from_chars(text.data(), end, number);
  return number;
}

bool comes_before(const Cell& a, const Cell& b) {
  return std::holds_alternative<std::string>(a) ? a < b : number_in(a) < number_in(b);
}

}  // namespace

Cell number_cell(long double number) {
  if (std::abs(number) < 0x1p63L && number == std::floor(number))
    return static_cast<std::int64_t>(number);
  return static_cast<double>(number);
}

long double number_in(const Cell& cell) {
  if (const auto* whole = std::get_if<std::int64_t>(&cell)) return *whole;
  const auto* real = std::get_if<double>(&cell);
  return real != nullptr ? *real : kNoValue;
}

Cell Feature::value_of(float held) const {
  if (is_gap(held)) return kNoValue;
  const auto all = levels();
  const auto level = std::ranges::lower_bound(all, held, {}, &Level::held);
  if (level != all.end() && level->held == held) return level->value;
  return number_cell(static_cast<long double>(origin) + as_written(held));
}

std::optional<float> Feature::held_for(const Cell& value) const {
  const auto all = levels();
  const auto level = std::ranges::lower_bound(all, value, comes_before, &Level::value);
  if (level != all.end() && !comes_before(value, level->value)) return level->held;
  if (is_category()) return std::nullopt;
  return static_cast<float>(number_in(value) - origin);
}

float Feature::nearest_level(float held) const {
  const auto all = levels();
  const auto above = std::ranges::lower_bound(all, held, {}, &Level::held);
  if (above == all.begin()) return above->held;
  const float below = std::prev(above)->held;
  return above == all.end() || held - below < above->held - held ? below : above->held;
}

float Feature::clamp_to_levels(float held, float from, float to) const {
  const auto all = levels();
  const auto first = std::ranges::lower_bound(all, from, {}, &Level::held);
  const auto end = std::ranges::upper_bound(all, to, {}, &Level::held);
  return first < end ? std::clamp(held, first->held, std::prev(end)->held) : held;
}

}  // namespace dxrun
