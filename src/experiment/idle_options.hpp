#pragma once

#include "experiment/study.hpp"

namespace dxrun {

// A sentence for each option of `root` that has no effect on the arm that was read from it. Arms
// that are compared often share such settings, so they get a note and not an error.
std::vector<std::string> idle_options(const Options& root, const Arm& arm,
                                      const Experiment& experiment);

}  // namespace dxrun
