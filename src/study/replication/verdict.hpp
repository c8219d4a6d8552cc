#pragma once

#include "experiment/experiment.hpp"
#include "study/analysis/statistics.hpp"

namespace dxrun {

// A table of this name keeps only the rows that have a published value.
inline constexpr std::string_view kPublishedTable = "published";

// Our value over the repetitions.
struct Spread {
  double mean = kNoValue;
  double least = mean;
  double most = mean;
};

// The one rule: a published value matches if it lies within the range of our repetitions, or
// within a tenth of itself from their mean. For a percentage the tenth is of its distance to the
// nearer of 0 and 100, so that 99% does not match 97%. A mean that rounds to it matches too.
bool matches(double published, const Spread& ours, bool percentage);

// A range that is wider than half of the published value would match almost anything.
bool scatters_too_widely(double published, const Spread& ours);

// The mean and range of a table's compared column, with a mark of the arm that the row is about.
Row compared_columns(const Arm& arm, const std::string& name, const Sample& sample,
                     bool comparable = true);

// The mark alone, for a count that nothing random goes into. It matches only if it is equal.
Row exact_comparison(const Arm& arm, bool comparable);

// Gives the marked rows of finished tables the columns `published` and `verdict`, and takes the
// marks away. A row's quantity is that in its column `quantity`, or else the compared column's
// name.
void compare_with_published(const Experiment& experiment, std::vector<Table>& tables);

}  // namespace dxrun
