#pragma once

#include "experiment/experiment.hpp"

namespace dxrun {

// What a user should know before the search, a line each: how the models do on some of the seeds,
// and warnings where the search would mean little.
std::vector<std::string> preflight(const Experiment& experiment, BatcherCache& batchers);

}  // namespace dxrun
