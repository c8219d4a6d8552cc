// Other ways to write the same words: in another case, with other punctuation, or contracted.
#include "search/fuzzing/mutator.hpp"
#include "search/text/letters.hpp"

namespace dxrun {
namespace {

std::vector<Rewording> other_cases(const Words& words, std::size_t place) {
  const auto lower = in_lower_case(words[place]);
  std::set<std::string> forms{lower, capitalised(lower), in_upper_case(lower)};
  forms.erase(std::string{words[place]});
  return to_vector(forms, [](const std::string& form) { return Rewording{form}; });
}

std::vector<Rewording> other_punctuation(const Words& words, std::size_t place) {
  constexpr std::string_view kApostrophe = "\u2019";
  const std::string word{words[place]};
  const bool is_last = place + 1 == words.size();
  std::vector<Rewording> ways;
  const bool ends_in_stop = word.ends_with('.') && !word.ends_with("..");
  if ((is_last ? ends_in_stop : word.ends_with(',')) && (word.size() > 1 || place > 0))
    ways.push_back({word.substr(0, word.size() - 1)});
  if (is_last && is_cased(code_points(word).back())) ways.push_back({word + "."});
  if (const auto at = word.find('\'', 1); at < word.size() - 1)
    ways.push_back({std::string{word}.replace(at, 1, kApostrophe)});
  if (const auto at = word.find(kApostrophe); at != std::string::npos)
    ways.push_back({std::string{word}.replace(at, kApostrophe.size(), "'")});
  return ways;
}

// The long form of each, and whether the short one can only mean that. "It's" may be "it has".
const std::map<std::string, std::pair<std::string, bool>>& contractions() {
  static const auto kByShortForm = [] {
    std::map<std::string, std::pair<std::string, bool>> all{
        {"won't", {"will not", true}}, {"can't", {"cannot", true}}, {"i'm", {"i am", true}}};
    const auto add = [&](std::string_view firsts, const char* ending, const char* second,
                         bool is_sure) {
      for (const auto first : words_of(firsts))
        all[std::string{first} + ending] = {fmt::format("{} {}", first, second), is_sure};
    };
    add("is are was were do does did has have had could should would must", "n't", "not", true);
    add("we you they", "'re", "are", true);
    add("i we you they", "'ve", "have", true);
    add("i we you they he she it", "'ll", "will", true);
    add("i we you they he she", "'d", "would", false);
    add("he she it that there what", "'s", "is", false);
    return all;
  }();
  return kByShortForm;
}

std::vector<Rewording> other_contractions(const Words& words, std::size_t place) {
  const auto word = in_lower_case(words[place]);
  // The last word of a clause is stressed, as in "what it is", and cannot be contracted.
  const bool has_pair = place + 2 < words.size() && is_cased(code_points(words[place + 2]).front());
  const auto pair = has_pair ? word + " " + in_lower_case(words[place + 1]) : "";
  std::vector<Rewording> ways;
  for (const auto& [shorter, form] : contractions()) {
    const auto& [longer, is_sure] = form;
    if (word == shorter && is_sure) ways.push_back({in_case_of(words[place], longer)});
    if (word == longer || pair == longer)
      ways.push_back({in_case_of(words[place], shorter), word == longer ? 1U : 2U});
  }
  return ways;
}

}  // namespace

std::unique_ptr<Mutator> make_case(Options& /*options*/, const Mode& /*mode*/) {
  return text_mutator_of(other_cases);
}

std::unique_ptr<Mutator> make_punctuation(Options& /*options*/, const Mode& /*mode*/) {
  return text_mutator_of(other_punctuation);
}

std::unique_ptr<Mutator> make_contraction(Options& /*options*/, const Mode& /*mode*/) {
  return text_mutator_of(other_contractions);
}

}  // namespace dxrun
