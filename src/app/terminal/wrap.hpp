// Breaks text into lines that fit a terminal.
#pragma once

#include <cstdio>
#include <string>
#include <string_view>
#include <vector>

namespace dxrun {

// The width is fixed, so that a terminal, a log and `dxrun show` all get the same lines.
inline constexpr std::size_t kTerminalWidth = 100;

// The columns that a terminal takes to show UTF-8 text: none for an accent, and two for a
// character of Chinese. A byte that is not UTF-8 takes one.
std::size_t display_width(std::string_view text);

// Breaks at spaces, and at the text's own line ends. Lines after a break leave room for `indent`.
// A word, a path or a command is never broken, so its line may be longer than `width`.
std::vector<std::string> wrap(std::string_view text, std::size_t width, std::size_t indent = 0);

// Ends with a line end. The indent tells the rest of one note from the start of the next.
std::string wrap_note(std::string_view note, std::size_t indent = 2);

void print_note(std::FILE* stream, std::string_view note);

}  // namespace dxrun
