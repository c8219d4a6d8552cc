#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "experiment/study.hpp"
#include "study/analysis/suites.hpp"
#include "study/arms/arm_results.hpp"
#include "study/criteria/controls.hpp"
#include "study/outcomes/variety.hpp"
#include "study/replication/verdict.hpp"
#include "study/tables/highlights.hpp"
#include "study/tables/radii.hpp"

namespace dxrun {
namespace {

constexpr std::pair<std::string_view, std::string_view> kMeanings[] = {
    {"distinct", "different inputs among the confirmed findings"},
    {"blank", "confirmed findings of one value throughout, such as all white"},
    {"odd_one_out",
     "the model that most often differed alone, and on what share of those confirmed"},
    {"already_wrong", "those found from seeds that a model had wrong before any change"}};

Row variety_columns(const ArmResults& group, std::span<const Variety> varieties) {
  Row row;
  const auto add = [&](const std::string& name, const Sample& counts) {
    if (!std::isnan(mean(counts))) row.emplace_back(name, mean(counts));
  };
  add("distinct", group.sample([&](const TrialResult& r) { return varieties[r.index].distinct; }));
  add("blank", group.sample([&](const TrialResult& r) { return varieties[r.index].blank; }));
  const auto& models = group.trials.front().trial.models;
  Sample shares;
  for (std::size_t model = 0; model < models.size(); ++model) {
    shares.push_back(100 * ratio(mean(group.sample([&](const auto& r) {
                                   return varieties[r.index].odd_one_out[model];
                                 })),
                                 mean(group.sample(&Tally::confirmed))));
  }
  if (const auto most = std::ranges::max_element(shares); *most > 0) {
    row.emplace_back("odd_one_out",
                     fmt::format("{} ({:.0f}%)", models[most - shares.begin()]->name, *most));
  }
  return row;
}

// At a published table's threshold of 0, a few seeds cover nearly all neurons. So the threshold of
// DeepXplore's Table 6 is measured beside it.
std::vector<Trial> trials_with_strict_coverage(const Experiment& experiment) {
  auto trials = experiment.trials();
  const auto saturates = [](const Arm& arm) {
    return arm.measures.size() == 1 && arm.setting("measure.0.name") == "nc" &&
           arm.setting("measure.0.threshold") == "0";
  };
  if (experiment.published.source().empty() || !std::ranges::all_of(experiment.arms, saturates))
    return trials;
  const auto strict = control("name = 'nc'\nthreshold = 0.75").criterion;
  for (auto& trial : trials) {
    auto& measures = trial.measuring.measures;
    measures.push_back({"nc(threshold=0.75)", {strict, measures.front().setup.neurons}});
  }
  return trials;
}

class Differences final : public Study {
 public:
  bool reads_inputs() const override { return false; }

  std::vector<Table> run(StudyContext& context) const override {
    const auto& experiment = context.experiment;
    const auto results = context.engine.run(trials_with_strict_coverage(experiment));
    const auto varieties =
        analyse(context, results, [](const auto& result, FindingStream& findings) {
          return variety_of(result.trial, findings);
        });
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
                 mean_and_range("confirmed", group.sample(&Tally::confirmed)) +
                 variety_columns(group, varieties);
      const auto already_wrong = mean(group.sample(std::mem_fn(&TrialResult::already_wrong)));
      if (!std::isnan(already_wrong)) row.emplace_back("already_wrong", already_wrong);
      if (group.arm.method.validity)
        row = row + mean_and_range("valid", group.sample(&Tally::valid));
      const auto& measures = group.trials.front().trial.measuring.measures;
      for (std::size_t m = 0; m < measures.size(); ++m) {
        row.emplace_back(
            one_measure && m == 0 ? "coverage" : "coverage " + measures[m].label,
            mean(group.sample([&](const auto& r) { return coverage_of(r, m, kBoth); })));
      }
      row.emplace_back(
          "l1", mean(group.sample([](const auto& r) { return ratio(r.tally.l1, r.tally.found); })));
      row.emplace_back("steps", mean(group.sample(&Tally::steps)));
      table.add(row + compare(experiment.published, group.arm, "found", {}, found));
    }
    table.notes = {
        "found leaves out the seeds that already differ. A finding is confirmed if it still is one "
        "when it is rounded, clipped and saved; that does not mean that a person could read it.",
        fmt::format("coverage: {}percent (or count, where there is no total) covered by seeds and "
                    "findings, mean of the models. l1: mean "
                    "distance from the seed.",
                    one_measure ? first[0].label + ", " : "")};
    for (const auto& [column, meaning] : kMeanings) {
      if (table.find(column) != nullptr)
        table.notes.push_back(fmt::format("{}: {}.", column, meaning));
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
