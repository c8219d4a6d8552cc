#include "search/fuzzing/mutator.hpp"
#include "search/text/letters.hpp"

namespace dxrun {
namespace {

enum TypoKind : std::uint8_t {
  kSwapped = 1,
  kReplaced,
  kDropped,
  kInserted
};  // NOLINT(*-enum-class)

// The keys to the left and right on a QWERTY keyboard, in the letter's own case.
std::u32string neighbouring_keys(char32_t letter) {
  constexpr std::u32string_view kRows =
      U" qwertyuiop asdfghjkl zxcvbnm QWERTYUIOP ASDFGHJKL ZXCVBNM ";
  const auto place = kRows.find(letter);
  if (place == std::u32string_view::npos) return {};
  std::u32string keys{kRows[place - 1], kRows[place + 1]};
  std::erase(keys, U' ');
  return keys;
}

// A reader sees past one slip in a longer word whose first letter stands. DeepWordBug (Gao et al.
// 2018) takes any letter at any place.
class Typos {
 public:
  explicit Typos(Options& options)
      : is_free_{options.choice("letters", "keyboard", {"keyboard", "any"},
                                "a typist's slips in words of four letters or more, or any letter "
                                "anywhere") == "any"},
        stop_words_{options} {}

  std::vector<Rewording> operator()(const Words& words, std::size_t place) const {
    constexpr std::size_t kLongestWord = 64;
    const auto word = code_points(words[place]);
    if (word.size() > kLongestWord || stop_words_.contains(words[place])) return {};
    std::map<std::u32string, int> found{{word, 0}};
    for (std::size_t first = 0, end = 0; first < word.size(); first = end + 1) {
      for (end = first; end < word.size() && is_cased(word[end]);) ++end;
      const auto last = end < word.size() && is_combining(word[end]) ? end - 1 : end;
      if (end - first < (is_free_ ? 2U : 4U)) continue;
      for (auto at = first + (is_free_ ? 0 : 1); at < last; ++at) add_slips(word, at, last, found);
    }
    found.erase(word);
    return to_vector(found,
                     [](const auto& one) { return Rewording{as_utf8(one.first), 1, one.second}; });
  }

 private:
  void add_slips(const std::u32string& word, std::size_t at, std::size_t end,
                 std::map<std::u32string, int>& found) const {
    const auto add = [&](TypoKind kind, std::size_t replaced, const std::u32string& letters) {
      found.try_emplace(std::u32string{word}.replace(at, replaced, letters), kind);
    };
    const std::u32string alphabet = U"abcdefghijklmnopqrstuvwxyz";
    if (at + 1 < end) add(kSwapped, 2, {word[at + 1], word[at]});
    add(kDropped, 1, {});
    for (const auto letter : is_free_ ? alphabet : neighbouring_keys(word[at]))
      add(kReplaced, 1, {letter});
    for (const auto letter : is_free_ ? alphabet : std::u32string{word[at]})
      add(kInserted, 0, {letter});
  }

  bool is_free_;
  StopWords stop_words_;
};

}  // namespace

std::unique_ptr<Mutator> make_typo(Options& options, const Mode& /*mode*/) {
  return text_mutator_of(Typos{options});
}

}  // namespace dxrun
