#include "input/texts.hpp"

namespace dxrun {

std::string held_text(std::span<const float> input) {
  std::string text;
  for (std::size_t i = 0; i < input.size() && input[i] != 0; ++i)
    text += static_cast<char>(static_cast<std::uint8_t>(input[i]));
  return text;
}

Words words_of(std::string_view text) {
  constexpr std::string_view kSpaces = " \t\n\r\f\v";
  Words words;
  for (auto begin = text.find_first_not_of(kSpaces); begin != std::string_view::npos;) {
    const auto end = text.find_first_of(kSpaces, begin);
    words.push_back(text.substr(begin, end - begin));
    begin = text.find_first_not_of(kSpaces, end);
  }
  return words;
}

// Ukkonen's method (1985), whose time grows with the distance and not with the square of the
// length.
std::size_t words_changed(std::string_view from, std::string_view to) {
  const auto ours = words_of(from);
  const auto theirs = words_of(to);
  const auto rows = std::ssize(ours);
  const auto columns = std::ssize(theirs);
  // By diagonal, the furthest row that so many changes reach. Two unreached ones lie at each end.
  constexpr std::ptrdiff_t kUnreached = -(1L << 40);
  std::vector<std::ptrdiff_t> reach{kUnreached, -1, kUnreached};
  for (std::ptrdiff_t changes = 0;; ++changes) {
    std::vector next((2 * changes) + 5, kUnreached);
    for (auto diagonal = std::max(-changes, -rows); diagonal <= std::min(changes, columns);
         ++diagonal) {
      const auto place = diagonal + changes + 1;
      auto row = std::min({std::max({reach[place] + 1, reach[place - 1], reach[place + 1] + 1}),
                           rows, columns - diagonal});
      while (row < rows && row + diagonal < columns && ours[row] == theirs[row + diagonal]) ++row;
      if (row == rows && diagonal == columns - rows) return changes;
      next[place + 1] = row;
    }
    reach = std::move(next);
  }
}

}  // namespace dxrun
