// Finds out from a table's cells how each feature must be held.
#pragma once

#include <functional>

#include "input/feature.hpp"

namespace dxrun {

// A fairness test tries at most so many combinations of its protected columns' values.
inline constexpr std::size_t kMostTwins = 256;

// Gives a feature's cells in one split: numbers, NaN for a gap, and the text of any other cell.
// With `as_text`, it gives the text of each.
using ColumnReader = std::function<std::vector<Cell>(std::size_t feature, bool as_text)>;

// What the rules ask of a feature's values. What they leave open is told from the data.
struct ColumnRules {
  std::optional<bool> text;
  std::optional<bool> exact;
  std::optional<bool> codes;
  bool is_protected = false;  // a fairness test takes its values for groups
  std::optional<double> low;  // in full precision
  std::optional<double> high;
};

// Sets the feature's kind, levels, origin and gaps, and brings its bounds into line with those.
// Throws an InputError where a protected column has no two groups.
void fit_to_column(Feature& feature, std::size_t index, const ColumnRules& rules,
                   std::span<const ColumnReader> splits);

}  // namespace dxrun
