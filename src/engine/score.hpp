#pragma once

#include "engine/trial.hpp"
#include "engine/workshop.hpp"

namespace dxrun {

// Each measure of one model over the seeds that a trial searched and its findings' valid forms.
std::vector<Coverage> score(Workshop& workshop, const TrialResult& result, std::size_t model,
                            std::span<const Finding> findings);

}  // namespace dxrun
