#pragma once

#include <string>
#include <vector>

namespace dxrun {

// For input that can be read, but perhaps not as its owner means. A run keeps rank 0's warnings
// with its tables, and each process prints those that are left as it ends. Each text counts once.
void warn(std::string text);
// Those given since the last call, each behind "warning: ".
std::vector<std::string> take_warnings();

}  // namespace dxrun
