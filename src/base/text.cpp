#include "base/text.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace dxrun {
namespace {

// Edits that ignore case, with a swap of neighbours counted as one.
std::size_t edit_distance(std::string_view a, std::string_view b) {
  const auto same = [&](std::size_t i, std::size_t j) {
    return std::tolower(static_cast<unsigned char>(a[i])) ==
           std::tolower(static_cast<unsigned char>(b[j]));
  };
  std::vector cost(a.size() + 1, std::vector<std::size_t>(b.size() + 1));
  for (std::size_t i = 0; i <= a.size(); ++i) {
    for (std::size_t j = 0; j <= b.size(); ++j) {
      if (i == 0 || j == 0) {
        cost[i][j] = i + j;
        continue;
      }
      cost[i][j] = std::min({cost[i - 1][j] + 1, cost[i][j - 1] + 1,
                             cost[i - 1][j - 1] + (same(i - 1, j - 1) ? 0 : 1)});
      if (i > 1 && j > 1 && same(i - 1, j - 2) && same(i - 2, j - 1)) {
        cost[i][j] = std::min(cost[i][j], cost[i - 2][j - 2] + 1);
      }
    }
  }
  return cost[a.size()][b.size()];
}

}  // namespace

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> parts;
  for (auto end = text.find(separator); end != std::string_view::npos; end = text.find(separator)) {
    parts.emplace_back(text.substr(0, end));
    text.remove_prefix(end + 1);
  }
  parts.emplace_back(text);
  return parts;
}

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
  return fmt::format("{}", fmt::join(parts, separator));
}

std::string_view trim(std::string_view text) {
  constexpr std::string_view kNoBreak = "\u00a0";
  const auto blank = [](char letter) {
    return letter == ' ' || letter == '\t' || letter == '\n' || letter == '\r';
  };
  while (!text.empty() && (blank(text.front()) || text.starts_with(kNoBreak))) {
    text.remove_prefix(blank(text.front()) ? 1 : kNoBreak.size());
  }
  while (!text.empty() && (blank(text.back()) || text.ends_with(kNoBreak))) {
    text.remove_suffix(blank(text.back()) ? 1 : kNoBreak.size());
  }
  return text;
}

std::string lower_case(std::string_view text) {
  std::string lower{text};
  for (auto& letter : lower) {
    if (letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
  }
  return lower;
}

std::optional<std::string> nearest_word(std::string_view word,
                                        const std::vector<std::string>& known) {
  std::optional<std::string> nearest;
  std::size_t best = std::clamp<std::size_t>(word.size() / 3, 1, 3) + 1;
  for (const auto& candidate : known) {
    const bool extends = std::min(word.size(), candidate.size()) >= 4 &&
                         (word.starts_with(candidate) || candidate.starts_with(word));
    const auto gap =
        std::max(word.size(), candidate.size()) - std::min(word.size(), candidate.size());
    const auto edits = gap > 3 ? gap : edit_distance(word, candidate);
    const auto distance = extends ? std::min<std::size_t>(edits, 2) : edits;
    if (distance < best) {
      best = distance;
      nearest = candidate;
    }
  }
  return nearest;
}

std::string suggest(std::string_view word, const std::vector<std::string>& known) {
  if (const auto nearest = nearest_word(word, known)) {
    return fmt::format("did you mean \"{}\"?", *nearest);
  }
  return known.empty() ? "there are none" : "choose from " + join(known, ", ");
}

std::optional<double> parse_duration(std::string_view text) {
  double number = 0;
  const auto* end = std::from_chars(text.begin(), text.end(), number, std::chars_format::fixed).ptr;
  const auto unit = std::string_view{"smh"}.find(std::string_view{end, text.end()});
  if (text.end() - end != 1 || unit == std::string_view::npos || !std::isfinite(number) ||
      number <= 0)
    return std::nullopt;
  return number * std::pow(60, unit);
}

std::string format_duration(double seconds) {
  if (seconds < 10) return fmt::format("{:.1f} s", seconds);
  if (seconds < 120) return fmt::format("{:.0f} s", seconds);
  if (seconds < 7200) return fmt::format("{:.0f} min", seconds / 60);
  return fmt::format("{:.1f} h", seconds / 3600);
}

std::string format_bytes(double bytes) {
  if (bytes < 1e6) return fmt::format("{:.0f} kB", std::ceil(bytes / 1e3));
  if (bytes < 1e9) return fmt::format("{:.0f} MB", bytes / 1e6);
  return fmt::format("{:.1f} GB", bytes / 1e9);
}

}  // namespace dxrun
