#pragma once

#include "experiment/experiment.hpp"

namespace dxrun {

// Writes the models' weights and a domain file that uses them into a new folder under `parent`,
// and returns that file. The folder's name ends in a hash of the weights, so it never replaces
// others.
fs::path keep_models(const Experiment& experiment, const Models& models, const fs::path& parent,
                     std::string name);

}  // namespace dxrun
