#pragma once

#include "experiment/study.hpp"

namespace dxrun {

// For the arms whose generator seeks the nearest finding: the tables `smallest` and `radii`. None
// where there is no such arm. Collective.
std::vector<Table> radius_tables(StudyContext& context, std::span<const TrialResult> results);

}  // namespace dxrun
