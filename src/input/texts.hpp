// A text as an input, and its words.
#pragma once

#include <string_view>

#include "input/input_space.hpp"

namespace dxrun {

std::string held_text(std::span<const float> input);
inline std::string_view stored_text(const Encoded& input) {
  return {reinterpret_cast<const char*>(input.data()), input.size()};
}
inline Encoded encoded_text(std::string_view text) { return {text.begin(), text.end()}; }

// A word is what stands between spaces, with its punctuation.
using Words = std::vector<std::string_view>;
Words words_of(std::string_view text);
// The fewest words to replace, add or remove, to make one text the other.
std::size_t words_changed(std::string_view from, std::string_view to);

}  // namespace dxrun
