// What the mutators of text share.
#pragma once

#include <set>
#include <string>

#include "config/options.hpp"

namespace dxrun {

std::u32string code_points(std::string_view text);
std::string as_utf8(std::u32string_view letters);

// Whether it is of an alphabet with two cases. In other scripts one sign may be a whole word.
bool is_cased(char32_t letter);
// Such as an accent that is stored apart from its letter.
bool is_combining(char32_t letter);
std::string in_lower_case(std::string_view text);
std::string in_upper_case(std::string_view text);
std::string capitalised(std::string_view text);
// `text` is in lower case, and gets the capitals of `model`: none, the first, or all.
std::string in_case_of(std::string_view model, std::string_view text);

// The word without the punctuation at its ends.
std::string_view bare_word(std::string_view word);

// The words that a mutator leaves alone.
class StopWords {
 public:
  // Reads the option `stop_words`.
  explicit StopWords(Options& mutator);
  bool contains(std::string_view word) const {
    return words_.contains(in_lower_case(bare_word(word)));
  }

 private:
  std::set<std::string> words_;
};

}  // namespace dxrun
