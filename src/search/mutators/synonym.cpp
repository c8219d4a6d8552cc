#include "data/data_file.hpp"
#include "data/texts/wordnet.hpp"
#include "search/fuzzing/mutator.hpp"
#include "search/text/letters.hpp"

namespace dxrun {
namespace {

// All arms of a run name the same file, which takes a tenth of a second to read.
const WordNet& wordnet_at(const fs::path& path) {
  static std::map<fs::path, WordNet> read;
  if (!read.contains(path)) read.emplace(path, WordNet::read(path));
  return read.at(path);
}

}  // namespace

// A word is looked up as it is written, so an inflected one has no synonyms.
std::unique_ptr<Mutator> make_synonym(Options& options, const Mode& /*mode*/) {
  const bool any_sense =
      options.choice("senses", "one", {"one", "any"},
                     "only between words that have one sense, or in any sense") == "any";
  options.supply("wordnet", Value{std::string{"wordnet/synsets.csv.gz"}});
  options.text("wordnet", {}, "WordNet's folder, or a CSV file of its synsets");
  options.raw("wordnet_sha256", "of its contents, as a result stores it");
  const auto net = std::make_shared<const WordNet*>();
  auto mutator = text_mutator_of([=, stop_words = StopWords{options}](const Words& words,
                                                                      std::size_t place) {
    const auto word = words[place];
    const auto bare = bare_word(word);
    const auto fits = [&](const std::string& one) { return any_sense || (*net)->senses(one) == 1; };
    std::vector<Rewording> ways;
    // WordNet knows single letters as symbols, and here they are endings, as in "it 's".
    if (bare.size() < 2 || stop_words.contains(word) || !fits(in_lower_case(bare))) return ways;
    for (const auto& other : (*net)->synonyms(in_lower_case(bare))) {
      if (!fits(other)) continue;
      ways.push_back({std::string{word}.replace(bare.begin() - word.begin(), bare.size(),
                                                in_case_of(bare, other))});
    }
    return ways;
  });
  mutator->load = [=](Options& own) {
    DataFile{own, "wordnet", "", Catalogue{}}.attempt(own.problems(), [&](const fs::path& path) {
      *net = &wordnet_at(path);
      own.pin("wordnet_sha256", (*net)->sha256());
    });
  };
  return mutator;
}

}  // namespace dxrun
