#include "app/terminal/wrap.hpp"

#include <algorithm>
#include <cctype>
#include <span>

#include <fmt/format.h>
#include <utf8proc.h>

#include "base/text.hpp"

namespace dxrun {
namespace {

using Words = std::span<const std::string_view>;

std::vector<std::string_view> words_of(std::string_view line) {
  std::vector<std::string_view> words;
  for (auto start = line.find_first_not_of(' '); start != std::string_view::npos;) {
    const auto end = line.find(' ', start);
    words.push_back(line.substr(start, end - start));
    start = line.find_first_not_of(' ', end);
  }
  return words;
}

bool ends_clause(std::string_view word) { return word.find_last_of(",.;:") == word.size() - 1; }

bool has_slash(std::string_view word) { return word.find('/') != std::string_view::npos; }

bool names_file(std::string_view word) {
  const auto dot = word.find('.', word.rfind('/') + 1);
  return dot < word.size() - 1 && std::isalpha(static_cast<unsigned char>(word[dot + 1])) != 0;
}

// Nothing marks the end of a path that holds spaces. So we take a path that has not reached a file
// to go on, if another folder or a file follows within a few words.
std::size_t rest_of_path(Words words) {
  constexpr std::size_t kMostSpacesInName = 3;
  if (!has_slash(words[0]) || names_file(words[0])) return 0;
  for (std::size_t next = 1; next < words.size() && next <= kMostSpacesInName; ++next) {
    if (ends_clause(words[next - 1]) || words[next].starts_with('/')) break;
    if (has_slash(words[next]) || names_file(words[next])) return next;
  }
  return 0;
}

// The stretches of a line that may not be broken.
std::vector<std::string_view> units_of(std::string_view line) {
  const auto words = words_of(line);
  std::vector<std::string_view> units;
  bool is_quoted = false;
  std::size_t bound = 0;  // the number of coming words that belong to the last unit
  for (std::size_t i = 0; i < words.size(); ++i) {
    const auto word = words[i];
    if (is_quoted || bound > 0) {
      units.back() = {units.back().begin(), word.end()};
    } else {
      units.push_back(word);
    }
    if (std::ranges::count(word, '`') % 2 == 1)
      is_quoted = !is_quoted && std::find(word.end(), line.end(), '`') != line.end();
    // A label such as "warning:" would say nothing on a line of its own.
    const bool is_label = i == 0 && word.ends_with(':');
    const bool is_flag = word.starts_with("--") && !ends_clause(word) && !word.ends_with('`');
    bound =
        bound > 1 ? bound - 1 : (is_label || is_flag ? 1 : rest_of_path(Words{words}.subspan(i)));
  }
  return units;
}

}  // namespace

std::size_t display_width(std::string_view text) {
  std::size_t width = 0;
  while (!text.empty()) {
    utf8proc_int32_t letter = 0;
    const auto size = utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()),
                                       std::ssize(text), &letter);
    width += size > 0 ? static_cast<std::size_t>(utf8proc_charwidth(letter)) : 1;
    text.remove_prefix(size > 0 ? static_cast<std::size_t>(size) : 1);
  }
  return width;
}

std::vector<std::string> wrap(std::string_view text, std::size_t width, std::size_t indent) {
  std::vector<std::string> lines;
  for (const auto& given : split(text, '\n')) {
    const std::string_view line{given};
    const auto* start = line.begin();
    const auto* end = start;
    std::string margin;
    for (const auto unit : units_of(line)) {
      if (end != start && margin.size() + display_width({start, unit.end()}) > width) {
        lines.push_back(margin + std::string{start, end});
        margin.assign(indent, ' ');
        start = unit.begin();
      }
      end = unit.end();
    }
    lines.push_back(margin + std::string{start, end});
  }
  return lines;
}

std::string wrap_note(std::string_view note, std::size_t indent) {
  return join(wrap(note, kTerminalWidth, indent), "\n") + "\n";
}

void print_note(std::FILE* stream, std::string_view note) {
  fmt::print(stream, "{}", wrap_note(note));
}

}  // namespace dxrun
