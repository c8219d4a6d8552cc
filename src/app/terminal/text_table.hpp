// Lays out a table so that it fits a terminal.
#pragma once

#include <string>

#include "app/terminal/wrap.hpp"
#include "base/table.hpp"

namespace dxrun {

// Gives the title, the rows and the notes. A table that is too wide first states once the columns
// that are the same in every row, then wraps its headings and long texts, and then goes on in
// further blocks, which repeat the columns that tell its rows apart. No value is cut, so one that
// cannot be wrapped may still make its line too long.
std::string as_text(const Table& table);

}  // namespace dxrun
