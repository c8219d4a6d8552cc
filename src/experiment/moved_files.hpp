// A resolved experiment names a project's files by absolute paths, and projects are moved.
#pragma once

#include "base/files.hpp"
#include "config/value.hpp"

namespace dxrun {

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
