#include "base/text.hpp"

#include <set>

#include <catch2/catch_test_macros.hpp>

#include "data/texts/wordnet.hpp"
#include "input/texts.hpp"
#include "search/fuzzing/mutator.hpp"
#include "study/papers/checklist_suite.hpp"
#include "support.hpp"

namespace dxrun {
namespace {

using Texts = std::set<std::string>;

Texts rewordings(const std::string& options, std::string_view text, std::size_t place) {
  Texts found;
  for (const auto& one :
       test::make(mutators(), options, Mode::kSound)->reword(words_of(text), place))
    found.insert(one.text);
  return found;
}

std::size_t edit_distance(std::span<const std::string> from, std::span<const std::string> to) {
  if (from.empty() || to.empty()) return from.size() + to.size();
  if (from.front() == to.front()) return edit_distance(from.subspan(1), to.subspan(1));
  return 1 + std::min({edit_distance(from.subspan(1), to), edit_distance(from, to.subspan(1)),
                       edit_distance(from.subspan(1), to.subspan(1))});
}

}  // namespace

TEST_CASE("the words changed are Levenshtein's distance") {
  Rng rng{3};
  const auto draw = [&] {
    std::vector<std::string> words(rng.below(7));
    for (auto& word : words) word.assign(1 + rng.below(3), 'a');
    return words;
  };
  for (int round = 0; round < 500; ++round) {
    const auto from = draw();
    const auto to = draw();
    CHECK(words_changed(join(from, " "), join(to, "\n ")) == edit_distance(from, to));
  }
}

TEST_CASE("a typo keeps the first letter, and spares short words and negations") {
  CHECK(rewordings("name = 'typo'", "zaps!", 0) == Texts{"zpas!", "zasp!", "zps!", "zas!", "zap!",
                                                         "zsps!", "zaos!", "zapa!", "zapd!",
                                                         "zaaps!", "zapps!", "zapss!"});
  for (const auto* word : {"bad", "don't", "1984", "很糟糕的电影"})
    CHECK(rewordings("name = 'typo'", word, 0).empty());
  CHECK(rewordings("name = 'typo'", "ужас", 0).contains("уажс"));
}

TEST_CASE("case, punctuation and contractions keep the words") {
  CHECK(rewordings("name = 'case'", "élan", 0) == Texts{"Élan", "ÉLAN"});
  CHECK(rewordings("name = 'punctuation'", "so good", 1) == Texts{"good."});
  CHECK(rewordings("name = 'punctuation'", "so good?", 1).empty());
  CHECK(rewordings("name = 'contraction'", "Don't go", 0) == Texts{"Do not"});
  CHECK(rewordings("name = 'contraction'", "it is good", 0) == Texts{"it's"});
  CHECK(rewordings("name = 'contraction'", "so it is", 1).empty());
  CHECK(rewordings("name = 'contraction'", "it's gone", 0).empty());
}

TEST_CASE("WordNet's own files give their one-word members") {
  WordNet net;
  net.add_data_file(
      "  1 A licence.\n00000010 00 s 03 Big(a) 0 large 1 king_size 0 000 | a gloss\n"
      "00000020 00 a 02 big 0 adult 0 000 | another\n",
      "data.adj");
  CHECK(net.synonyms("big") == std::vector<std::string>{"adult", "large"});
  CHECK(net.senses("big") == 2);
  CHECK_THROWS_AS(net.add_data_file("00000010 00 s 09 big 0\n", "f"), InputError);
}

TEST_CASE("a case that can get surer fails by getting so") {
  const std::vector answers{sentiment_of(std::array{0.25, 0.75}),
                            sentiment_of(std::array{0.2, 0.8}), sentiment_of(std::array{0.1, 0.9})};
  const BehaviouralTest test{.rule = BehaviouralTest::Rule::kNotMoreSure};
  CHECK(test.judges({{0}, {1}}, answers));
  CHECK_FALSE(test.failure({{0}, {1}}, answers));
  CHECK(test.failure({{0}, {1}, {2}}, answers).value_or(BehaviouralTest::Variant{}).text == 2);
  CHECK(sentiment_of(std::array{0.375, 0.625}) == Sentiment{0, 0.625, 0.375});
}

}  // namespace dxrun
