#pragma once

#include <string>
#include <vector>

#include "base/files.hpp"
#include "config/value.hpp"

namespace dxrun {

// Finds the experiments that come with dxrun. Their names are unique across their folders.

std::vector<std::string> shipped_experiments();

// Returns `file` if it exists. Otherwise a bare name means the shipped experiment of that name, and
// experiments/NAME.toml the one file of that name in any folder below that one.
fs::path find_experiment(const fs::path& file);

// A resolved experiment names a project's files by absolute paths, and projects are moved.

// With those paths cut down to their files' names.
Value without_folders(Value experiment);

// Where a file that `result` names may lie now, the likeliest first: where it was; and then with
// ever less of its old path, beside the result, above it, in the working folder or in DXRUN_DATA.
// Whoever reads one must check it against the result's checksums.
std::vector<std::string> present_places(const std::string& name, const fs::path& result);

// With each path replaced by the first of those. In a project that was `copied`, that is the first
// other than the old one.
Value with_present_places(Value experiment, const fs::path& result, bool copied);

}  // namespace dxrun
