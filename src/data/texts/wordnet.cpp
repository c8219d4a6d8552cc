#include "data/texts/wordnet.hpp"

#include <charconv>
#include <set>

#include "base/error.hpp"
#include "base/sha256.hpp"
#include "base/text.hpp"
#include "data/formats/csv.hpp"
#include "data/limits.hpp"
#include "input/texts.hpp"

namespace dxrun {

WordNet WordNet::read(const fs::path& path) {
  WordNet net;
  if (fs::is_directory(path)) {
    for (const auto* name : {"data.noun", "data.verb", "data.adj", "data.adv"})
      net.add_data_file(read_file(path / name, kMostTextBytes), path / name);
    return net;
  }
  const Csv csv{read_maybe_gzipped(path, kMostTextBytes), path, {}};
  const auto column = csv.column("words");
  for (std::size_t row = 0; row < csv.rows(); ++row) net.add(words_of(csv.cell(row, column)));
  return net;
}

// By wndb(5), a line has an offset, a file's number, a type and a hexadecimal count, and then each
// member with a number. The lines of the licence start with spaces.
void WordNet::add_data_file(std::string_view text, const std::string& file) {
  constexpr std::size_t kFieldsBefore = 4;
  for (std::size_t number = 0; const auto& line : split(text, '\n')) {
    ++number;
    const auto fields = words_of(line);
    if (fields.empty() || line.starts_with(' ')) continue;
    std::uint8_t count = 0;
    if (fields.size() > kFieldsBefore)
      std::from_chars(fields[3].begin(), fields[3].end(), count, 16);
    if (count == 0 || fields.size() < kFieldsBefore + (2UL * count))
      throw InputError{"{}:{}: is no synset of WordNet's", file, number};
    Words members;
    for (std::size_t i = 0; i < count; ++i) {
      // An adjective may have a mark, such as "(p)", for where it can stand.
      const auto member = fields[kFieldsBefore + (2 * i)];
      members.push_back(member.substr(0, member.find('(')));
    }
    add(members);
  }
}

void WordNet::add(const Words& members) {
  std::set<std::string> single;
  for (const auto member : members) {
    if (!member.empty() && member.find('_') == std::string_view::npos)
      single.insert(lower_case(member));
  }
  for (const auto& word : single) by_word_[word].push_back(synsets_.size());
  synsets_.emplace_back(single.begin(), single.end());
}

std::size_t WordNet::senses(const std::string& word) const {
  return by_word_.contains(word) ? by_word_.at(word).size() : 0;
}

std::vector<std::string> WordNet::synonyms(const std::string& word) const {
  if (senses(word) == 0) return {};
  std::set<std::string> found;
  for (const auto synset : by_word_.at(word))
    found.insert(synsets_[synset].begin(), synsets_[synset].end());
  found.erase(word);
  return {found.begin(), found.end()};
}

std::string WordNet::sha256() const {
  Sha256 hash;
  for (const auto& synset : synsets_) hash.add(join(synset, " "));
  return hash.hex();
}

}  // namespace dxrun
