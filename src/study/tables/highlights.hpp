#pragma once

#include "experiment/study.hpp"

namespace dxrun {

// Collective. Tables that say by name what the confirmed findings are: the features that changed
// most, the classes that the models gave, and the layers where NaN or infinity first showed. Each
// is there only where it has something to say.
std::vector<Table> highlights(StudyContext& context, std::span<const TrialResult> results);

}  // namespace dxrun
