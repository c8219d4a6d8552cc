#pragma once

#include "experiment/study.hpp"

namespace dxrun {

// What a reader must know of a finished run before trusting its tables, whichever study made them.
std::vector<std::string> caveats(const Experiment& experiment, Engine& engine);

}  // namespace dxrun
