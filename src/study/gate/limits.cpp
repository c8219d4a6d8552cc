#include "study/gate/limits.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include <fmt/format.h>

#include "input/units.hpp"
#include "study/analysis/statistics.hpp"
#include "study/criteria/controls.hpp"
#include "study/tables/checks.hpp"

namespace dxrun {
namespace {

struct Estimate {
  double value = kNoValue;
  Interval interval;
};

double count_of(const Condition& condition, auto test) {
  return static_cast<double>(std::ranges::count_if(condition.inputs, test));
}

Estimate percent_of(const Condition& condition, auto test) {
  const double hits = count_of(condition, test);
  const auto count = static_cast<double>(condition.inputs.size());
  return {100 * hits / count, wilson_interval(hits, count)};
}

auto beyond_near_ties(bool (Agreement::*test)() const) {
  return [=](const Agreement& one) { return (one.*test)() && !one.is_near_tie; };
}

bool is_labelled(const Condition& condition) {
  return std::ranges::all_of(condition.inputs, [](const auto& one) { return one.label >= 0; });
}

Estimate accuracy_of(const Condition& condition, int Agreement::* model) {
  return percent_of(condition, [=](const Agreement& one) { return one.*model == one.label; });
}

// The checks of one condition.
class Checker {
 public:
  Checker(const Condition& condition, Table& table) : condition_{condition}, table_{table} {}

  void check_shares(const GateLimits& limits) {
    const auto confident = percent_of(condition_, &Agreement::is_confident);
    if (condition_.kind == Condition::Kind::kSearch) {
      return check("search", confident, limits.search,
                   "a search makes the two disagree confidently on {} of the inputs");
    }
    if (is_labelled(condition_)) {
      const auto regresses = beyond_near_ties(&Agreement::is_regression);
      // Ties that fall by chance cancel out. A loss that is shown with them counted is real.
      const auto whole = net_loss(&Agreement::is_regression, &Agreement::is_improvement);
      check("accuracy_loss",
            limits.accuracy_loss && whole.interval.low > *limits.accuracy_loss
                ? whole
                : net_loss(regresses, beyond_near_ties(&Agreement::is_improvement)),
            limits.accuracy_loss, "its accuracy is lower by {} of the inputs");
      check("regressions", percent_of(condition_, regresses), limits.regressions,
            "it is wrong where the reference is right on {} of the inputs");
    }
    check("disagreement", percent_of(condition_, beyond_near_ties(&Agreement::differs)),
          limits.disagreement, "it gives another class than the reference on {} of the inputs");
    check("confident", confident, limits.confident,
          "the two disagree confidently on {} of the inputs");
  }

  // Among many classes, one can be lost and hardly move the shares of all inputs. A rare class
  // would never be decided, so only a shown excess counts.
  void check_classes(std::optional<double> limit, const InputSpace& space) {
    std::map<int, std::pair<double, double>> by_class;
    for (const auto& one : condition_.inputs) {
      if (one.reference < 0) continue;
      by_class[one.reference].first += beyond_near_ties(&Agreement::differs)(one) ? 1 : 0;
      ++by_class[one.reference].second;
    }
    if (!limit || by_class.empty()) return;
    const auto estimate = [&](const auto& entry) {
      const auto [hits, count] = entry.second;
      return Estimate{100 * hits / count, wilson_interval(hits, count, by_class.size())};
    };
    const auto& worst = *std::ranges::max_element(
        by_class, {}, [&](const auto& entry) { return estimate(entry).interval.low; });
    const auto found = estimate(worst);
    add("one_class", found, *limit, found.interval.low > *limit ? "fail" : "pass",
        fmt::format("it gives another class on {} of the inputs that the reference calls {}; the "
                    "limit is {:g}%",
                    in_words(found), class_text(space, static_cast<float>(worst.first)), *limit));
  }

  // Two models that both get nonsense may well agree.
  // And where all classes tie, as with AdaBoost, every disagreement would be excused.
  void check_reference(double classes, std::optional<double> most_disagreement) {
    const auto& inputs = condition_.inputs;
    const auto accuracy =
        is_labelled(condition_) ? accuracy_of(condition_, &Agreement::reference) : Estimate{};
    std::string flaw;
    if (std::ranges::count(inputs, inputs.front().reference, &Agreement::reference) ==
        std::ssize(inputs)) {
      flaw = "gives one class for all inputs; check its preprocessing and the inputs";
    } else if (accuracy.interval.low <= 100 / classes) {
      flaw = "is not shown to beat guessing; check its preprocessing, or give more inputs";
    } else if (percent_of(condition_, &Agreement::is_flat).value > 50 &&
               percent_of(condition_, &Agreement::differs).value >
                   most_disagreement.value_or(100)) {
      flaw =
          "mostly has all its scores within the margin, so that any disagreement counts as a "
          "near-tie; lower oracle.margin";
    }
    add("reference", accuracy, kNoValue, flaw.empty() ? "pass" : "undecided",
        "the reference " + (flaw.empty() ? "tells the inputs apart" : flaw));
  }

 private:
  Estimate net_loss(auto regresses, auto improves) const {
    const double losses = count_of(condition_, regresses);
    const double gains = count_of(condition_, improves);
    const auto count = static_cast<double>(condition_.inputs.size());
    return {100 * (losses - gains) / count, paired_difference_interval(losses, gains, count)};
  }

  static std::string in_words(const Estimate& estimate) {
    return fmt::format("{:.1f}% ({:.1f} to {:.1f})", estimate.value, estimate.interval.low,
                       estimate.interval.high);
  }

  void check(const std::string& name, const Estimate& estimate, std::optional<double> limit,
             fmt::format_string<std::string> sentence) {
    if (!limit) return;
    const auto [low, high] = estimate.interval;
    add(name, estimate, *limit, high <= *limit ? "pass" : (low > *limit ? "fail" : "undecided"),
        fmt::format("{}; the limit is {:g}%", fmt::format(sentence, in_words(estimate)), *limit));
  }

  void add(const std::string& name, const Estimate& estimate, double limit,
           const std::string& verdict, const std::string& reason) {
    table_.add(
        Row{{"candidate", condition_.candidate}, {"condition", condition_.name}, {"check", name}} +
        with_interval("value", estimate.value, estimate.interval) +
        Row{{"limit", limit}, {"verdict", verdict}, {"reason", reason}});
  }

  const Condition& condition_;
  Table& table_;
};

Row summary_of(const Condition& condition) {
  Row row{{"candidate", condition.candidate}, {"condition", condition.name}};
  const auto add = [&](const std::string& name, const Estimate& estimate) {
    const auto [low, high] = estimate.interval;
    row = row + with_interval(name, estimate.value,
                              {std::floor(10 * low) / 10, std::ceil(10 * high) / 10});
  };
  if (is_labelled(condition)) {
    add("reference_accuracy", accuracy_of(condition, &Agreement::reference));
    add("accuracy", accuracy_of(condition, &Agreement::candidate));
    add("regressions", percent_of(condition, &Agreement::is_regression));
  }
  add("disagreement", percent_of(condition, &Agreement::differs));
  add("near_ties", percent_of(condition, &Agreement::is_near_tie));
  add("confident", percent_of(condition, &Agreement::is_confident));
  return row;
}

std::vector<std::string> answer_for(const std::string& candidate, const std::string& reference,
                                    std::size_t inputs, std::span<const Check> checks) {
  constexpr std::size_t kMostReasons = 6;
  const auto verdict = overall_verdict(checks);
  if (verdict == "pass") {
    return {
        fmt::format("PASS: {} behaves like {}. On {} inputs, all {} checks are within their "
                    "limits.",
                    candidate, reference, inputs, checks.size())};
  }
  if (verdict == "undecided" && checks.front().verdict == verdict) {
    return {fmt::format("UNDECIDED: on these {} inputs, agreeing with {} says little, since {}.",
                        inputs, reference, checks.front().reason)};
  }
  const std::size_t count = std::ranges::count(checks, verdict, &Check::verdict);
  std::vector sentences{
      verdict == "fail"
          ? fmt::format("FAIL: {} does not behave like {}. On {} inputs, {} of {} checks fail.",
                        candidate, reference, inputs, count, checks.size())
          : fmt::format("UNDECIDED: {} inputs are too few to decide whether {} behaves like {}. No "
                        "check fails, but {} of {} are undecided. Raise seeds.count.",
                        inputs, candidate, reference, count, checks.size())};
  for (const auto& check : checks) {
    if (check.verdict == verdict && sentences.size() <= kMostReasons)
      sentences.push_back(fmt::format("{}: {}.", check.name, check.reason));
  }
  if (count > kMostReasons)
    sentences.push_back(
        fmt::format("The table gate_checks has the other {}.", count - kMostReasons));
  return sentences;
}

}  // namespace

GateLimits::GateLimits(Options& options) {
  const auto limit = [&](const std::string& key, double fallback, std::string_view help) {
    return options.number_or("none", key, fallback, {0, 100, true}, help);
  };
  accuracy_loss = limit("accuracy_loss", 2, "points of accuracy that may be lost");
  regressions = limit("regressions", 3, "percent that only the candidate may get wrong");
  disagreement = limit("disagreement", 5, "percent that may get another class");
  confident = limit("confident", 1, "percent on which the two may disagree confidently");
  one_class = limit("one_class", 25, "percent of any one class that may get another");
  search = limit("search", 10, "percent on which a search may make them disagree confidently");
}

std::vector<Table> gate_tables(std::span<const Condition> conditions, const GateLimits& limits,
                               const Model& reference, const InputSpace& space, float margin) {
  const auto inputs = conditions.front().inputs.size();
  Table summary{
      "gate",
      fmt::format("Against {}, in percent of {} inputs, with 95% intervals", reference.name,
                  inputs),
      {"regressions: the reference is right and the candidate wrong. disagreement: their classes "
       "differ.",
       fmt::format(
           "near_ties: disagreements in which each model puts the other's class within {:g} "
           "logits of its own. The checks leave them out. confident: those in which no class is "
           "that near the top in both.",
           margin),
       "search: each input is replaced by a confident disagreement near it, where one was found."}};
  summary.hints = {{"keys", "candidate\ncondition"}};
  Table checks{"gate_checks", "Each check against its limit, in percent, without near-ties"};
  checks.hints = {{"keys", "candidate\ncondition\ncheck"},
                  {"checks", "candidate\ncondition\ncheck"},
                  {"detail", 1}};
  std::vector<std::string> answer;
  std::size_t first_of_candidate = 0;
  for (const auto& condition : conditions) {
    const auto first = checks.rows();
    Checker checker{condition, checks};
    if (condition.kind == Condition::Kind::kClean) {
      first_of_candidate = first;
      checker.check_reference(static_cast<double>(classes_in(reference)), limits.disagreement);
      checker.check_classes(limits.one_class, space);
    }
    checker.check_shares(limits);
    const auto all = checks_in({&checks, 1});
    summary.add(summary_of(condition) +
                Row{{"verdict", overall_verdict(std::span{all}.subspan(first))}});
    if (condition.kind != Condition::Kind::kSearch) continue;
    std::ranges::move(answer_for(condition.candidate, reference.name, inputs,
                                 std::span{all}.subspan(first_of_candidate)),
                      std::back_inserter(answer));
  }
  return {summary, checks, answer_table(answer)};
}

}  // namespace dxrun
