#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "base/files.hpp"

namespace dxrun {

// WordNet's synsets, cut down to their one-word members, in lower case.
class WordNet {
 public:
  // From WordNet's own folder, with data.noun and the rest, or from a CSV file whose column `words`
  // has the members with spaces between. Throws an InputError.
  static WordNet read(const fs::path& path);

  // Adds the lines of a file such as data.noun.
  void add_data_file(std::string_view text, const std::string& file);

  // How many synsets have the word.
  std::size_t senses(const std::string& word) const;
  // The other members of those, sorted.
  std::vector<std::string> synonyms(const std::string& word) const;
  std::string sha256() const;

 private:
  void add(const std::vector<std::string_view>& members);

  std::vector<std::vector<std::string>> synsets_;
  std::unordered_map<std::string, std::vector<std::size_t>> by_word_;
};

}  // namespace dxrun
