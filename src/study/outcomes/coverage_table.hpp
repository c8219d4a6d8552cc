#pragma once

#include "study/arms/arm_results.hpp"

namespace dxrun {

// One arm's coverage of one model by one measure.
struct CoverageRow {
  const ArmResults& group;
  Row keys;  // the criterion and the model
  Sample sample;
};

// Fills the table with a row for each arm, measure and model. `more` gives the columns between the
// row's label and its coverage.
void tabulate_coverage(Table& table, const Experiment& experiment,
                       std::span<const ArmResults> groups, SuiteKind suite,
                       const std::function<Row(const CoverageRow&)>& more);

}  // namespace dxrun
