#pragma once

#include "experiment/study.hpp"

namespace dxrun {

// Collective. Tables that say by name what the confirmed findings are: the features that changed
// most, the classes that the models gave, and the layers where NaN or infinity first showed. Each
// is there only where it has something to say.
std::vector<Table> highlights(StudyContext& context, std::span<const TrialResult> results);

// For the arms whose generator seeks the nearest finding: the tables `smallest` and `radii`. None
// where there is no such arm. Collective.
std::vector<Table> radius_tables(StudyContext& context, std::span<const TrialResult> results);

// What a reader must know of a finished run before trusting its tables, whichever study made them.
std::vector<std::string> caveats(const Experiment& experiment, Engine& engine);

}  // namespace dxrun
