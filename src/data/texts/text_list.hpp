#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/files.hpp"

namespace dxrun {

// The texts of a .json file, exactly as it has them, or the lines of a .txt file that are not
// empty. Any other file is a table, and gives nothing. So does a .txt file with a tab on each line.
std::optional<std::vector<std::string>> read_text_list(const fs::path& path);

}  // namespace dxrun
