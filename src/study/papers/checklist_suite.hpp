// CheckList's behavioural tests of sentiment (Ribeiro et al. 2020). docs/studies.md has more.
#pragma once

#include <array>
#include <optional>
#include <span>

#include "data/formats/csv.hpp"

namespace dxrun {

// The probabilities of negative, neutral and positive.
using Sentiment = std::array<double, 3>;
// From a model's two or three classes, in that order.
Sentiment sentiment_of(std::span<const double> probabilities);

struct BehaviouralTest {
  enum class Rule : std::uint8_t {
    kLabel,
    kInvariant,
    kNotLessSure,
    kNotMoreSure,
    kNotLessPositive,
    kNotMorePositive
  };
  struct Variant {
    std::size_t text = 0;           // among the suite's
    std::array<bool, 3> allowed{};  // by class, under kLabel
  };
  using TestCase = std::vector<Variant>;  // the original comes first

  std::string name;
  std::string capability;
  Rule rule = Rule::kLabel;
  bool is_complete = true;  // it has all the cases that its authors made
  std::vector<TestCase> cases;

  // Both take the sentiment of each of the suite's texts.
  bool judges(const TestCase& one, std::span<const Sentiment> answers) const;
  // The first variant that fails.
  std::optional<Variant> failure(const TestCase& one, std::span<const Sentiment> answers) const;
};

struct BehaviouralSuite {
  std::vector<BehaviouralTest> tests;
  std::vector<std::string> texts;  // each once

  // With names in `only`, it keeps just those tests. Throws an InputError.
  BehaviouralSuite(const Csv& of_tests, const Csv& of_cases, const std::vector<std::string>& only);
};

}  // namespace dxrun
