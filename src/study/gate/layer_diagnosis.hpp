#pragma once

#include "study/gate/layer_noise.hpp"

namespace dxrun {

// Says where a copy parts from the reference, why, and what to try; or why no layer is to blame.
std::vector<std::string> diagnose_layers(const NoiseProfile& profile, const std::string& copy);

}  // namespace dxrun
