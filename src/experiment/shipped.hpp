// Finds the experiments that come with dxrun. Their names are unique across their folders.
#pragma once

#include <string>
#include <vector>

#include "base/files.hpp"

namespace dxrun {

std::vector<std::string> shipped_experiments();

// Returns `file` if it exists. Otherwise a bare name means the shipped experiment of that name, and
// experiments/NAME.toml the one file of that name in any folder below that one.
fs::path find_experiment(const fs::path& file);

}  // namespace dxrun
