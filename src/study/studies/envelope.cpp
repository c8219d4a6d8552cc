// The range of a published table's numbers over all readings of what its paper leaves open. Each
// arm is one reading of the set-up, and is read in every way of counting.
#include <algorithm>
#include <map>

#include "study/arms/arm_results.hpp"
#include "study/arms/requirements.hpp"
#include "study/replication/verdict.hpp"

namespace dxrun {
namespace {

struct Counting {
  std::string quantity;
  std::string name;
  double value = 0;
};

std::vector<Counting> countings_of(const TrialResult& result) {
  const auto& tally = result.tally;
  const auto& yield = result.yield;
  std::vector<Counting> all{
      {"found", "as found", static_cast<double>(tally.found)},
      {"found", "with seeds that already differ", static_cast<double>(tally.findings())},
      {"found", "confirmed", static_cast<double>(tally.confirmed)},
      {"found", "distinct", yield.distinct},
      {"l1", "mean", ratio(tally.l1, tally.found)},
      {"relative_l2", "relative to the seed", yield.relative_l2},
      {"relative_l2", "absolute", yield.found_l2},
      {"coverage", "mean of the models", percent_guided(result)}};
  for (std::size_t model = 0; model < result.guided.size(); ++model)
    all.push_back(
        {"coverage", result.trial.models[model]->name, 100 * result.guided[model].share()});
  return all;
}

struct Reading {
  Row choices;
  Sample values;  // by repetition
};

struct Number {
  std::string quantity;
  std::string subject;
  double published = 0;
  bool is_percentage = false;
  std::vector<Reading> readings;

  // The choice whose alternatives' means lie furthest apart.
  std::pair<std::string, double> weightiest_choice() const {
    std::map<std::string, std::map<std::string, Sample>> by_choice;
    for (const auto& [choices, values] : readings) {
      for (const auto& [name, taken] : choices)
        by_choice[name][to_text(taken)].push_back(mean(values));
    }
    std::pair<std::string, double> most{"", 0};
    for (const auto& [name, alternatives] : by_choice) {
      Sample means;
      for (const auto& [taken, sample] : alternatives) means.push_back(mean(sample));
      if (means = without_gaps(means); means.empty()) continue;
      const auto [low, high] = std::ranges::minmax(means);
      if (high - low > most.second) most = {name, high - low};
    }
    return most;
  }

  Row summary(bool comparable) const {
    const auto means =
        without_gaps(sample_over(readings, [](const Reading& one) { return mean(one.values); }));
    const auto matching = std::ranges::count_if(
        means, [&](double ours) { return matches(published, Spread{ours}, is_percentage); });
    const auto [low, high] = std::ranges::minmax(means.empty() ? Sample{kNoValue} : means);
    const auto [choice, by] = weightiest_choice();
    const auto* verdict = matching > 0 || (low <= published && published <= high)
                              ? "within what the description allows"
                              : "outside it";
    return {{"quantity", quantity},
            {"subject", subject},
            {"readings", readings.size()},
            {"lowest", low},
            {"highest", high},
            {"matching", matching},
            {"moved_most_by", choice},
            {"by", by},
            {"published", published},
            {"verdict", comparable ? verdict : "not comparable"}};
  }
};

// Without a table whose own keys vary, since it would only repeat them.
Row choices_of(const Arm& arm) {
  Row choices;
  for (const auto& field : arm.varied) {
    const auto is_part = [&](const Field& other) { return path_within(other.name, field.name); };
    if (std::ranges::count_if(arm.varied, is_part) == 1) choices.push_back(field);
  }
  return choices;
}

class Envelope final : public Study {
 public:
  explicit Envelope(Options& options)
      : baseline_{options.text("baseline", "deepxplore",
                               "the generator over which a published gain in coverage is taken")} {}

  void prepare(Experiment& experiment, Options& options) const override {
    if (experiment.published.source().empty())
      options.reject("name", "needs `published`, the table whose readings these are");
    require_of_arms(experiment, options, "measure", "a measure, for the gain in coverage",
                    [&](const Arm& arm) {
                      return !arm.measures.empty() ||
                             std::ranges::none_of(experiment.arms, [&](const Arm& any) {
                               return experiment.published.value(any, "coverage_gain").has_value();
                             });
                    });
    require_of_arms(experiment, options, "generator.mode", "a paper's reading, and sound is ours",
                    [&](const Arm& arm) { return !experiment.published.is_our_method(arm); });
  }

  std::vector<Table> run(StudyContext& context) const override {
    const auto& experiment = context.experiment;
    const auto results = context.engine.run(experiment.trials());
    std::vector<Number> numbers;
    const auto groups = by_arm(experiment, results, {});
    for (const auto& group : groups) {
      const auto by_repetition = to_vector(group.trials, countings_of);
      for (std::size_t i = 0; i < by_repetition.front().size(); ++i) {
        const auto values =
            sample_over(by_repetition, [&](const auto& all) { return all[i].value; });
        add_reading(experiment.published, group.arm, by_repetition.front()[i], values, numbers);
      }
      if (experiment.published.value(group.arm, "coverage_gain"))
        add_gains(experiment.published, group, groups, numbers);
    }

    const auto& departure = experiment.published.domain_departure();
    Table envelope{
        "envelope",
        "Each published number against all readings of its description",
        {"Published: " + experiment.published.source() + ".",
         "lowest and highest are over the readings, each a mean over " +
             repetitions_of(experiment) +
             ". matching counts those near the published number; among so many, a match is no "
             "evidence that it is the paper's.",
         "moved_most_by: the choice whose alternatives' means lie furthest apart, `by` so "
         "much. The table `readings` has every reading."}};
    if (!departure.empty()) envelope.notes.push_back("Not comparable where " + departure + ".");
    envelope.hints = {{"keys", "quantity\nsubject"}};
    Table readings{"readings", "Every reading: mean and range"};
    readings.hints = {{"detail", 1}};
    for (const auto& number : numbers) {
      envelope.add(number.summary(departure.empty()));
      for (const auto& [choices, values] : number.readings) {
        readings.add(Row{{"quantity", number.quantity}, {"subject", number.subject}} + choices +
                     mean_and_range("ours", values));
      }
    }
    return {envelope, readings};
  }

 private:
  // A gain has one reading for each reading of the baseline that measures alike.
  void add_gains(const Published& published, const ArmResults& group,
                 std::span<const ArmResults> groups, std::vector<Number>& numbers) const {
    for (const auto& baseline : groups) {
      if (baseline.arm.setting("generator.name") != baseline_ ||
          baseline.arm.measures[0].label != group.arm.measures[0].label)
        continue;
      Row choices;
      for (const auto& [path, value] : choices_of(baseline.arm)) {
        if (path_within(path, "generator") || path_within(path, "constraint"))
          choices.emplace_back("baseline." + path, value);
      }
      const auto gains = group.sample([&](const TrialResult& result) {
        return coverage_gain(result, baseline.trials[result.trial.repetition]);
      });
      add_reading(published, group.arm, {"coverage_gain", "seeds and findings"}, gains, numbers,
                  choices);
    }
  }

  static void add_reading(const Published& published, const Arm& arm, const Counting& counting,
                          const Sample& values, std::vector<Number>& numbers,
                          const Row& further = {}) {
    const auto& quantity = counting.quantity;
    const auto theirs = published.value(arm, quantity);
    if (!theirs) return;
    const auto picked_by = published.subject(arm, quantity);
    Row subject;
    for (const auto& [path, value] : picked_by) subject.emplace_back(column_for(path), value);
    auto number = std::ranges::find_if(numbers, [&](const Number& known) {
      return known.quantity == quantity && known.subject == describe(subject);
    });
    if (number == numbers.end()) {
      number = numbers.insert(number, {quantity, describe(subject), *theirs,
                                       published.is_percentage(arm, quantity, {})});
    }
    Row choices{{"counting", counting.name}};
    for (const auto& field : choices_of(arm)) {
      if (!contains(picked_by, field.name, &Field::name)) choices.push_back(field);
    }
    number->readings.push_back({choices + further, values});
  }

  std::string baseline_;
};

}  // namespace

std::unique_ptr<Study> make_envelope(Options& options) {
  return std::make_unique<Envelope>(options);
}

}  // namespace dxrun
