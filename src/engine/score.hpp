#pragma once

#include "engine/calibrations.hpp"

namespace dxrun {

// Each measure of one model over the seeds that a trial searched and its findings' valid forms. The
// measures come first, in order, and then the layers of those that are wanted by layer.
std::vector<Coverage> score(Workshop& workshop, Calibrations& calibrations,
                            const TrialResult& result, std::size_t model,
                            std::span<const Finding> findings);

}  // namespace dxrun
