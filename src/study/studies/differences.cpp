#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "experiment/study.hpp"
#include "study/highlights.hpp"
#include "study/radii.hpp"
#include "study/replication/verdict.hpp"
#include "study/tables.hpp"

namespace dxrun {
namespace {

class Differences final : public Study {
 public:
  bool reads_inputs() const override { return false; }

  std::vector<Table> run(StudyContext& context) const override {
    const auto& experiment = context.experiment;
    const auto results = context.engine.run(experiment.trials());
    const auto arms =
        by_arm(experiment, results, {"generator.mode", "generator.step", "generator.target"});
    const auto& first = experiment.arms.front().measures;
    const bool one_measure = std::ranges::all_of(experiment.arms, [&](const Arm& arm) {
      return arm.measures.size() == 1 && first.size() == 1 &&
             arm.measures[0].label == first[0].label;
    });

    Table table{"differences", "Differences found"};
    for (const auto& group : arms) {
      const auto found = group.sample(&Tally::found);
      auto row = group.label +
                 Row{{"seeds", mean(group.sample(&Tally::seeds))},
                     {"already_differ", mean(group.sample(&Tally::already_differ))}} +
                 mean_and_range("found", found) +
                 mean_and_range("confirmed", group.sample(&Tally::confirmed));
      const auto already_wrong = mean(group.sample(std::mem_fn(&TrialResult::already_wrong)));
      if (!std::isnan(already_wrong)) row.emplace_back("already_wrong", already_wrong);
      if (group.arm.method.validity)
        row = row + mean_and_range("valid", group.sample(&Tally::valid));
      for (std::size_t m = 0; m < group.arm.measures.size(); ++m) {
        row.emplace_back(
            one_measure ? "coverage" : "coverage " + group.arm.measures[m].label,
            mean(group.sample([&](const auto& r) { return coverage_of(r, m, kBoth); })));
      }
      row.emplace_back(
          "l1", mean(group.sample([](const auto& r) { return ratio(r.tally.l1, r.tally.found); })));
      row.emplace_back("steps", mean(group.sample(&Tally::steps)));
      table.add(row + compare(experiment.published, group.arm, "found", {}, found));
    }
    table.notes = {
        "found leaves out seeds that already differ; confirmed ones still differ as valid inputs.",
        fmt::format("coverage: {}percent (or count, where there is no total) covered by seeds and "
                    "findings, mean of the models. l1: mean "
                    "distance from the seed.",
                    one_measure ? first[0].label + ", " : "")};
    if (table.find("already_wrong") != nullptr) {
      table.notes.emplace_back(
          "already_wrong: those found from seeds that a model had wrong before any change.");
    }
    finish_table(table, experiment, arms.front().label, "found");
    std::vector tables{table};
    std::ranges::move(radius_tables(context, results), std::back_inserter(tables));
    std::ranges::move(highlights(context, results), std::back_inserter(tables));
    return tables;
  }
};

}  // namespace

std::unique_ptr<Study> make_differences(Options& /*options*/) {
  return std::make_unique<Differences>();
}

}  // namespace dxrun
