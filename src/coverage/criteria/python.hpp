#pragma once

#include "coverage/neurons.hpp"

namespace dxrun {

// As TOML that dxrun.plug_in.layers_of reads.
std::string layers_for_python(const NeuronLayout& layout);

}  // namespace dxrun
