#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "study/analysis/suites.hpp"
#include "study/arms/arm_results.hpp"
#include "study/outcomes/yield.hpp"

namespace dxrun {
namespace {

Row searched(const TrialResult& result, const Yield& yield) {
  const auto& tally = result.tally;
  Row row{{"seeds", static_cast<double>(tally.seeds)},
          {"findings", yield.findings},
          {"seeds_broken", yield.seeds_broken},
          {"faults", yield.faults},
          {"steps_per_finding", ratio(tally.steps, yield.findings)},
          {"seconds_per_finding", ratio(tally.seconds, yield.findings)},
          {"l1", yield.l1},
          {"l2", yield.l2},
          {"balance", yield.balance}};
  if (result.trial.method.validity)
    row.emplace(row.begin() + 2, "valid", static_cast<double>(tally.valid));
  return row;
}

// Coverage that findings add to their seeds', or that equally many findings reach alone.
Row measured(const TrialResult& result, bool equal, const std::string& prefix) {
  Row row;
  for (std::size_t m = 0; const auto& measure : result.trial.measuring.measures) {
    row.emplace_back(prefix + measure.label,
                     equal ? coverage_of(result, m, kEqual)
                           : coverage_of(result, m, kBoth) - coverage_of(result, m, kSeeds));
    ++m;
  }
  return row;
}

Row medians(const ArmResults& group, const std::function<Row(const TrialResult&)>& row_of) {
  std::vector<Row> rows;
  for (const auto& result : group.trials) rows.push_back(row_of(result));
  Row middle{{"arm", group.arm.name}};
  for (std::size_t column = 0; column < rows.front().size(); ++column) {
    Sample sample;
    for (const auto& row : rows) sample.push_back(std::get<double>(row[column].value));
    middle.emplace_back(rows.front()[column].name, median(sample));
  }
  return middle;
}

// The signed-rank test of n pairs gives no p-value below 2 / 2^n, and Holm's correction asks the
// smallest of m to be below 5% / m.
void note_too_few_repetitions(Experiment& experiment) {
  const auto needed = [](double tests) { return std::ceil(std::log2(2 * tests / 0.05)); };
  const auto arms = static_cast<double>(experiment.arms.size());
  if (arms < 2 || experiment.repetitions >= needed(1)) return;
  auto note = fmt::format("With {}, no test can reach significance; that needs {}",
                          repetitions_of(experiment), needed(1));
  if (arms > 2) {
    note += fmt::format(" for one pair of arms, and up to {} for all pairs",
                        needed(arms * (arms - 1) / 2));
  }
  experiment.notes.push_back(note + ".");
}

class Comparison final : public Study {
 public:
  explicit Comparison(Options& options)
      : suite_size_(options.integer("suite_size", 50, kAtLeastOne,
                                    "findings in the suites of equal size")) {}

  void prepare(Experiment& experiment, Options& options) const override {
    require_classes(experiment, options);

    require_of_arms(experiment, options, "budget.passes", "a budget, as in budget.passes = 30000",
                    [](const Arm& arm) { return arm.budget.passes != kUnlimited; });
    const auto& first = experiment.arms.front();
    for (const std::string path :
         {"budget", "oracle", "seeds", "rng_seed", "measure", "validity.name"}) {
      require_of_arms(experiment, options, path, "it to be the same in all arms",
                      [&](const Arm& arm) { return arm.setting(path) == first.setting(path); });
    }
    require_of_arms(experiment, options, "guide.name",
                    "\"none\" where the generator takes no guidance", [](const Arm& arm) {
                      return !arm.method.guide || arm.method.generator->traits.takes_guidance;
                    });
    if (std::ranges::any_of(experiment.arms, [&](const Arm& arm) {
          return arm.setting("constraint") != first.setting("constraint");
        })) {
      experiment.notes.emplace_back(
          "The arms' constraints differ, so some may change a seed in ways that others may not.");
    }
    require_of_arms(experiment, options, "measure",
                    R"(other labels than "arm" and ".", since they name its columns)",
                    [](const Arm& arm) {
                      return std::ranges::none_of(arm.measures, [](const Measure& measure) {
                        return measure.label == "arm" || measure.label == ".";
                      });
                    });
    note_too_few_repetitions(experiment);
    require_of_arms(experiment, options, "models", "the same models in all arms",
                    [&](const Arm& arm) { return arm.models == first.models; });
    for (const std::string path : {"neurons", "profile"}) {
      require_of_arms(experiment, options, path,
                      "each measure to have its own, where the arms' differ", [&](const Arm& arm) {
                        return std::ranges::equal(
                                   arm.measures, first.measures,
                                   [&](const Measure& a, const Measure& b) {
                                     const auto& [x, y] = std::tie(a.setup, b.setup);
                                     return path == "neurons" ? x.neurons.text() == y.neurons.text()
                                                              : x.profile == y.profile;
                                   }) ||
                               arm.setting("measure") != first.setting("measure");
                      });
    }
  }

  std::vector<Table> run(StudyContext& context) const override {
    const auto& experiment = context.experiment;
    auto trials = experiment.trials();
    for (auto& trial : trials) {
      trial.measuring.equal_size = suite_size_;
      trial.measuring.confirmed_only = true;
    }
    const auto results = run_with_yields(context, std::move(trials), /*confirmed_only=*/true);
    const auto of_search = [&](const TrialResult& result) {
      return searched(result, yield_of(result));
    };

    const auto medians_of = ": medians of " + repetitions_of(experiment);
    const auto* units =
        "In percent of the items, or as a count where a criterion has no total; mean of the "
        "models.";
    std::vector<Table> tables{
        {"comparison",
         fmt::format("Confirmed findings for {} passes{}", experiment.arms.front().budget.passes,
                     medians_of),
         {"faults: distinct (model, original class, new class). l1, l2: mean change. balance: 1 "
          "where the broken seeds spread evenly over the classes.",
          "dxreport gives intervals, tests and a ranking."}},
        {"coverage_gain", "Coverage that the findings add to their seeds'" + medians_of, {units}},
        {"coverage_equal",
         fmt::format("Coverage by the first {} confirmed findings alone{}", suite_size_,
                     medians_of),
         {units, "Repetitions with fewer findings are left out."}},
        {"outcomes", "Each trial's outcome"}};
    for (const auto& group : by_arm(experiment, results, {})) {
      tables[0].add(medians(group, of_search));
      tables[1].add(medians(group, [](const auto& result) { return measured(result, false, ""); }));
      tables[2].add(medians(group, [](const auto& result) { return measured(result, true, ""); }));
      for (const auto& result : group.trials) {
        tables[3].add(Row{{"trial", result.index},
                          {"arm", result.trial.arm},
                          {"repetition", result.trial.repetition}} +
                      of_search(result) + measured(result, false, "gain ") +
                      measured(result, true, "equal "));
      }
    }
    if (const auto note = note_on_spare_passes(results); !note.empty())
      tables[0].notes.push_back(note);
    for (auto& table : tables) table.hints = {{"keys", "arm"}};
    if (experiment.arms.front().measures.empty()) {
      tables[1].hints.emplace_back("detail", 1);
      tables[2].hints.emplace_back("detail", 1);
    }
    tables.back().hints = {{"keys", "trial"}, {"detail", 1}};
    return tables;
  }

 private:
  std::size_t suite_size_;
};

}  // namespace

std::unique_ptr<Study> make_comparison(Options& options) {
  return std::make_unique<Comparison>(options);
}

}  // namespace dxrun
