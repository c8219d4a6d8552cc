#include "study/papers/checklist_suite.hpp"

#include <cmath>
#include <map>

#include "base/error.hpp"
#include "base/ranges.hpp"
#include "base/text.hpp"
#include "data/words.hpp"
#include "input/texts.hpp"

namespace dxrun {
namespace {

using Rule = BehaviouralTest::Rule;

constexpr double kTolerance = 0.1;
constexpr std::size_t kNeutral = 1;

std::size_t class_of(const Sentiment& answer) {
  return std::ranges::max_element(answer) - answer.begin();
}

Rule rule_in(const Csv& tests, std::size_t row) {
  const std::vector<std::string> names{"label",         "invariant",         "not_less_sure",
                                       "not_more_sure", "not_less_positive", "not_more_positive"};
  const auto column = tests.column("expect");
  const auto found = std::ranges::find(names, lower_case(tests.cell(row, column)));
  if (found == names.end())
    throw InputError{"{}: must be one of {}", tests.describe(row, column), join(names, ", ")};
  return static_cast<Rule>(found - names.begin());
}

std::array<bool, 3> allowed_in(const Csv& cases, std::size_t row, std::size_t column) {
  std::array<bool, 3> allowed{};
  const auto words = words_of(cases.cell(row, column));
  for (std::size_t label = 0; label < allowed.size(); ++label)
    allowed.at(label) = contains(words, std::to_string(label));
  if (words.empty() || std::ranges::count(allowed, true) != std::ssize(words))
    throw InputError{cases.describe(row, column) + ": must list some of the classes 0, 1 and 2"};
  return allowed;
}

}  // namespace

// The authors' rule for two classes: a third of the range, about its middle, is partly neutral.
Sentiment sentiment_of(std::span<const double> probabilities) {
  if (probabilities.size() == 3) return {probabilities[0], probabilities[1], probabilities[2]};
  const double lead = probabilities[1] - 0.5;
  if (std::abs(lead) >= 1.0 / 6) return {probabilities[0], 0, probabilities[1]};
  const double sure = 3 * std::abs(lead);
  return {lead < 0 ? sure : 0, 1 - sure, lead < 0 ? 0 : sure};
}

bool BehaviouralTest::judges(const TestCase& one, std::span<const Sentiment> answers) const {
  if (rule != Rule::kNotLessSure && rule != Rule::kNotMoreSure) return true;
  const auto& original = answers[one.front().text];
  const double sure = original.at(class_of(original));
  return class_of(original) != kNeutral &&
         (rule == Rule::kNotLessSure ? sure > kTolerance : sure < 1 - kTolerance);
}

std::optional<BehaviouralTest::Variant> BehaviouralTest::failure(
    const TestCase& one, std::span<const Sentiment> answers) const {
  const auto& original = answers[one.front().text];
  const auto own = class_of(original);
  const auto fails = [&](const Variant& variant) {
    const auto& answer = answers[variant.text];
    const double surer = answer.at(own) - original.at(own);
    const double happier = (answer[2] - answer[0]) - (original[2] - original[0]);
    if (std::isnan(surer)) return true;
    switch (rule) {
      case Rule::kLabel:
        return !variant.allowed.at(class_of(answer));
      case Rule::kInvariant:
        return class_of(answer) != own && std::abs(surer) > kTolerance;
      case Rule::kNotLessSure:
        return surer < -kTolerance;
      case Rule::kNotMoreSure:
        return surer > kTolerance;
      case Rule::kNotLessPositive:
        return happier < -kTolerance;
      default:
        return happier > kTolerance;
    }
  };
  const auto found = std::ranges::find_if(one, fails);
  return found != one.end() ? std::optional{*found} : std::nullopt;
}

BehaviouralSuite::BehaviouralSuite(const Csv& of_tests, const Csv& of_cases,
                                   const std::vector<std::string>& only) {
  const auto cell = [&](std::size_t row, const char* column) {
    return std::string{of_tests.cell(row, of_tests.column(column))};
  };
  std::map<std::string, std::optional<std::size_t>, std::less<>> by_number;
  std::vector<std::string> names;
  std::vector<std::string> whole_counts;
  for (std::size_t row = 0; row < of_tests.rows(); ++row) {
    const auto& name = names.emplace_back(cell(row, "name"));
    const auto [entry, is_new] = by_number.try_emplace(cell(row, "test"));
    if (!is_new)
      throw InputError{of_tests.describe(row, of_tests.column("test")) + ": is listed twice"};
    if (!only.empty() && !contains(only, name)) continue;
    entry->second = tests.size();
    tests.push_back({name, cell(row, "capability"), rule_in(of_tests, row)});
    whole_counts.push_back(cell(row, "cases_in_suite"));
  }
  for (const auto& name : only) {
    if (!contains(names, name))
      throw InputError{"{} has no test {}; {}", of_tests.file(), shown(name),
                       suggest_among(name, names)};
  }

  const auto columns = to_vector(std::array{"test", "case", "variant", "allowed", "text"},
                                 [&](const char* name) { return of_cases.column(name); });
  std::map<std::pair<std::size_t, std::string_view>, std::size_t> known_cases;
  std::map<std::string_view, std::size_t> known_texts;
  for (std::size_t row = 0; row < of_cases.rows(); ++row) {
    const auto listed = by_number.find(of_cases.cell(row, columns[0]));
    if (listed == by_number.end())
      throw InputError{"{}: is not in {}", of_cases.describe(row, columns[0]), of_tests.file()};
    const auto index = listed->second;
    if (!index) continue;
    auto& test = tests[*index];
    const auto [place, is_first] =
        known_cases.try_emplace({*index, of_cases.cell(row, columns[1])}, test.cases.size());
    if (is_first != (of_cases.cell(row, columns[2]) == "0"))
      throw InputError{of_cases.describe(row, columns[2]) +
                       ": each case must start with its one variant 0"};
    if (is_first) test.cases.emplace_back();
    const auto [text, is_new] =
        known_texts.try_emplace(of_cases.cell(row, columns[4]), texts.size());
    if (is_new) texts.emplace_back(text->first);
    test.cases[place->second].push_back({text->second, test.rule == Rule::kLabel
                                                           ? allowed_in(of_cases, row, columns[3])
                                                           : std::array<bool, 3>{}});
  }
  for (std::size_t i = 0; auto& test : tests) {
    if (test.cases.empty())
      throw InputError{"{} has no case of the test {}", of_cases.file(), shown(test.name)};
    test.is_complete = whole_counts[i++] == std::to_string(test.cases.size());
  }
}

}  // namespace dxrun
