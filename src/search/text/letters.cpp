#include "search/text/letters.hpp"

#include <utf8proc.h>

#include "base/sha256.hpp"
#include "data/data_file.hpp"
#include "data/limits.hpp"
#include "data/words.hpp"
#include "input/texts.hpp"

namespace dxrun {
namespace {

// Articles, pronouns, prepositions, conjunctions, auxiliaries and negations.
constexpr std::string_view kFunctionWords =
    "a an the this that these those some any each every either neither all both no none not nor "
    "never n't i me my mine we us our ours you your yours he him his she her hers it its they them "
    "their theirs who whom whose which what when where why how there here about above across after "
    "against along among around as at before behind below between beyond by down during for from "
    "in into of off on onto out over through to toward under until up upon with within without and "
    "or but so yet if than then though although because while whether unless am is are was were be "
    "been being have has had having do does did can cannot could may might must shall should will "
    "would";

utf8proc_category_t category_of(char32_t letter) {
  return utf8proc_category(static_cast<utf8proc_int32_t>(letter));
}

std::string with_case(std::string_view text, decltype(utf8proc_tolower)* change,
                      std::size_t most = std::u32string::npos) {
  auto letters = code_points(text);
  for (auto& letter : letters) {
    if (most == 0 || !is_cased(letter)) continue;
    letter = static_cast<char32_t>(change(static_cast<utf8proc_int32_t>(letter)));
    --most;
  }
  return as_utf8(letters);
}

}  // namespace

std::u32string code_points(std::string_view text) {
  std::u32string letters;
  while (!text.empty()) {
    utf8proc_int32_t letter = 0;
    const auto size = utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()),
                                       std::ssize(text), &letter);
    if (size <= 0) throw InputError{"a text is not UTF-8"};
    letters += static_cast<char32_t>(letter);
    text.remove_prefix(size);
  }
  return letters;
}

std::string as_utf8(std::u32string_view letters) {
  std::string text;
  for (const auto letter : letters) {
    std::array<utf8proc_uint8_t, 4> bytes{};
    const auto size = utf8proc_encode_char(static_cast<utf8proc_int32_t>(letter), bytes.data());
    text.append(bytes.begin(), bytes.begin() + size);
  }
  return text;
}

bool is_cased(char32_t letter) {
  return category_of(letter) == UTF8PROC_CATEGORY_LU || category_of(letter) == UTF8PROC_CATEGORY_LL;
}

bool is_combining(char32_t letter) {
  return category_of(letter) >= UTF8PROC_CATEGORY_MN && category_of(letter) <= UTF8PROC_CATEGORY_ME;
}

std::string in_lower_case(std::string_view text) { return with_case(text, utf8proc_tolower); }
std::string in_upper_case(std::string_view text) { return with_case(text, utf8proc_toupper); }
std::string capitalised(std::string_view text) { return with_case(text, utf8proc_totitle, 1); }

std::string in_case_of(std::string_view model, std::string_view text) {
  if (model == in_lower_case(model)) return std::string{text};
  return model.size() > 1 && model == in_upper_case(model) ? in_upper_case(text)
                                                           : capitalised(text);
}

std::string_view bare_word(std::string_view word) {
  constexpr std::string_view kPunctuation = R"(!"'(),.:;?[]`{})";
  const auto first = word.find_first_not_of(kPunctuation);
  if (first == std::string_view::npos) return word.substr(0, 0);
  return word.substr(first, word.find_last_not_of(kPunctuation) + 1 - first);
}

StopWords::StopWords(Options& mutator) {
  const auto name = mutator.text("stop_words", "english",
                                 R"(to leave alone: "english", "none" or a file with one a line)");
  mutator.raw("stop_words_sha256", "of that file, as a result stores it");
  if (name == "none") return;
  if (name == "english") {
    for (const auto word : words_of(kFunctionWords)) words_.emplace(word);
    return;
  }
  const DataFile file{mutator, "stop_words", "", Catalogue{}};
  file.attempt(mutator.problems(), [&](const fs::path& path) {
    Sha256 hash;
    for (const auto& line : lines_of(read_maybe_gzipped(path, kMostTextBytes), path))
      words_.insert(in_lower_case(line));
    for (const auto& word : words_) hash.add(word);
    mutator.pin("stop_words_sha256", hash.hex());
  });
}

}  // namespace dxrun
