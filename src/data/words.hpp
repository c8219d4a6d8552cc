#pragma once

#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace dxrun {

// A spelling under which names match whatever their letter case and their form of accents.
std::string fold(std::string_view name);
// `*` stands for any text and `?` for any one character.
bool matches(const std::string& pattern, const std::string& name);
bool matches_any(const std::vector<std::string>& patterns, const std::string& name);
// In quotes for a message: on one line, and cut short if it is long.
std::string shown(std::string_view text);
// Like suggest(), but brief where there are many names.
std::string suggest_among(std::string_view word, const std::vector<std::string>& names);
// The lines of a text, trimmed, without the empty ones at its end.
std::vector<std::string> lines_of(std::string bytes, const std::string& file);

// Finds a name as it is spelt or, failing that, folded.
class NameIndex {
 public:
  static constexpr std::size_t kAbsent = -1;
  static constexpr std::size_t kAmbiguous = -2;

  NameIndex() = default;
  explicit NameIndex(const std::vector<std::string>& names);

  void add(const std::string& name, std::size_t index);
  std::size_t find(std::string_view name) const;

 private:
  std::unordered_map<std::string, std::size_t> exact_;
  std::unordered_map<std::string, std::size_t> folded_;
};

}  // namespace dxrun
