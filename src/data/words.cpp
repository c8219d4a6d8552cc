#include "data/words.hpp"

#include <algorithm>

#include <fmt/format.h>
#include <fnmatch.h>

#include "base/text.hpp"
#include "config/encoding.hpp"

namespace dxrun {

std::string fold(std::string_view name) {
  auto text = compose_accents(name);
  // East Asian keyboards type U+FF01 to U+FF5E, the full-width forms of ASCII.
  for (auto at = text.find('\xef'); at != std::string::npos && at + 2 < text.size();
       at = text.find('\xef', at + 1)) {
    const int code = 0xf000 | (text[at + 1] & 0x3f) << 6 | (text[at + 2] & 0x3f);
    if (code >= 0xff01 && code <= 0xff5e) text.replace(at, 3, 1, static_cast<char>(code - 0xfee0));
  }
  return lower_case(text);
}

bool matches(const std::string& pattern, const std::string& name) {
  if (pattern.find('[') == std::string::npos) {
    return fnmatch(pattern.c_str(), name.c_str(), FNM_NOESCAPE) == 0;
  }
  // Brackets are common in column names, so they stand for themselves.
  return fnmatch(join(split(pattern, '['), "[[]").c_str(), name.c_str(), FNM_NOESCAPE) == 0;
}

bool matches_any(const std::vector<std::string>& patterns, const std::string& name) {
  return std::ranges::any_of(patterns, [&](const auto& pattern) { return matches(pattern, name); });
}

std::string shown(std::string_view text) {
  constexpr std::size_t kLongest = 80;
  auto length = std::min(text.size(), kLongest);
  while (length > 0 && length < text.size() && (text[length] & 0xc0) == 0x80) --length;
  return fmt::format("{:?}{}", text.substr(0, length), length < text.size() ? "..." : "");
}

std::string suggest_among(std::string_view word, const std::vector<std::string>& names) {
  constexpr std::size_t kListed = 12;
  constexpr std::size_t kSearched = 5000;
  constexpr std::size_t kLongest = 200;
  std::vector<std::string> known;
  for (const auto& name : names) {
    if (known.size() < kSearched && name.size() <= kLongest) known.push_back(name);
  }
  word = word.substr(0, kLongest);
  if (known.size() <= kListed || nearest_word(word, known)) return suggest(word, known);
  known.resize(kListed);
  return fmt::format("choose from {} and {} more", join(known, ", "), names.size() - kListed);
}

std::vector<std::string> lines_of(std::string bytes, const std::string& file) {
  auto lines = split(decode_text(std::move(bytes), file), '\n');
  for (auto& line : lines) line = std::string{trim(line)};
  while (!lines.empty() && lines.back().empty()) lines.pop_back();
  return lines;
}

NameIndex::NameIndex(const std::vector<std::string>& names) {
  for (std::size_t i = 0; i < names.size(); ++i) add(names[i], i);
}

void NameIndex::add(const std::string& name, std::size_t index) {
  const auto put = [&](auto& map, const std::string& key) {
    auto& known = map.try_emplace(key, index).first->second;
    if (known != index) known = kAmbiguous;
  };
  put(exact_, name);
  put(folded_, fold(name));
}

std::size_t NameIndex::find(std::string_view name) const {
  if (const auto found = exact_.find(std::string{name}); found != exact_.end())
    return found->second;
  const auto found = folded_.find(fold(name));
  return found == folded_.end() ? kAbsent : found->second;
}

}  // namespace dxrun
