#pragma once

#include "study/gate/layer_noise.hpp"
#include "study/gate/layers.hpp"

namespace dxrun {

// Says where a copy parts from the reference, why, and what to try; or why no layer is to blame.
// It leaves the rows empty.
LayerComparison diagnose_layers(const NoiseProfile& profile, const std::string& copy);

}  // namespace dxrun
