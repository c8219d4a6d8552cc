#pragma once

#include "study/gate/assessment.hpp"

namespace dxrun {

// The verdict on one candidate with all that it does not cover, and then its reasons and advice.
std::vector<std::string> gate_answer(const Assessment& found, const GateLimits& limits,
                                     const Backend& backend);

}  // namespace dxrun
