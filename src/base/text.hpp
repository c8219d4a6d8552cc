#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace dxrun {

std::vector<std::string> split(std::string_view text, char separator);
std::string join(const std::vector<std::string>& parts, std::string_view separator);
// Without the spaces, tabs, line ends and no-break spaces at either end.
std::string_view trim(std::string_view text);
// Of ASCII letters only, so that the locale has no say.
std::string lower_case(std::string_view text);

// The known word that `word` is probably a misspelling of.
std::optional<std::string> nearest_word(std::string_view word,
                                        const std::vector<std::string>& known);
// "did you mean x?" or, with nothing near, the list of choices.
std::string suggest(std::string_view word, const std::vector<std::string>& known);

// Seconds, from a positive number and s, m or h.
std::optional<double> parse_duration(std::string_view text);
std::string format_duration(double seconds);
std::string format_bytes(double bytes);

}  // namespace dxrun
