#pragma once

#include "experiment/published.hpp"
#include "study/analysis/statistics.hpp"

namespace dxrun {

// The one rule: a published value matches if it lies within the range of our repetitions, or
// within a tenth of itself from their mean. For a percentage the tenth is of its distance to the
// nearer of 0 and 100, so that 99% does not match 97%. A mean that rounds to it matches too.
bool matches(double published, const Sample& ours, bool percentage);

// A range that is wider than half of the published value would match almost anything.
bool scatters_too_widely(double published, const Sample& ours);

// The columns `published` and `verdict`, or none if nothing is published. Times, which depend on
// the hardware, are never comparable.
Row compare(const Published& published, const Arm& arm, const std::string& quantity,
            const Row& keys, const Sample& ours, bool comparable = true);

}  // namespace dxrun
