#pragma once

#include <optional>
#include <string_view>

namespace dxrun {

// A finite number as a spreadsheet shows it, with '.' or ',' as its decimal mark and its thousands
// grouped or not. TRUE is 1 and FALSE is 0.
std::optional<double> parse_number(std::string_view cell, char decimal);
// With either decimal mark.
bool is_number(std::string_view cell);
// Whether a cell is empty or says that its value is not known.
bool is_missing(std::string_view cell);

}  // namespace dxrun
