#include <algorithm>
#include <set>

#include <fmt/format.h>

#include "study/analysis/suites.hpp"
#include "study/arms/arm_results.hpp"
#include "study/replication/claims.hpp"
#include "study/tables/radii.hpp"

namespace dxrun {
namespace {

// For each trial: the seeds that gave a confirmed finding, and those that gave a valid one.
Numbers seeds_broken(FindingStream& findings) {
  std::set<std::uint32_t> confirmed;
  std::set<std::uint32_t> valid;
  while (const auto* finding = findings.next()) {
    if (finding->step == 0 || !finding->confirmed) continue;
    confirmed.insert(finding->seed);
    if (finding->resembles_data()) valid.insert(finding->seed);
  }
  return {static_cast<double>(confirmed.size()), static_cast<double>(valid.size())};
}

// The items of the target model that the search covers and its seeds do not. The guide knows of
// inputs that are no findings, and the measure of seeds that gave none.
double newly_covered(const TrialResult& result, std::size_t model) {
  const auto& measured = result.coverage[model].front().covered;
  return std::max(result.guided[model].covered, measured[kBoth]) - measured[kSeeds];
}

// That one arm gets more than `factor` times what another does.
struct PairwiseClaim {
  std::string arm;
  std::string against;
  double factor = 1;
  std::string quantity;
};

// What each arm gets out of the same seeds, and what that costs.
class Breaking final : public Study {
 public:
  explicit Breaking(Options& options) {
    for (auto* claim : options.tables("claims")) {
      claims_.push_back(
          {claim->text("arm", {}, "an arm's name"), claim->text("against", {}, "another's"),
           claim->number("factor", 1, kPositive, "on the other's figure"),
           claim->choice("quantity", "broken", {"broken", "newly_covered"}, "what is compared")});
    }
  }

  void prepare(Experiment& experiment, Options& options) const override {
    for (const auto& claim : claims_) {
      for (const auto& name : {claim.arm, claim.against}) {
        const auto arm = std::ranges::find(experiment.arms, name, &Arm::name);
        if (arm == experiment.arms.end()) {
          options.reject("claims", "no arm is named " + name);
        } else if (claim.quantity != "broken" && !covered_model(*arm)) {
          options.reject("claims",
                         name + " needs a guide that is its only measure, and one target");
        }
      }
    }
  }

  bool reads_inputs() const override { return false; }

  std::vector<Table> run(StudyContext& context) const override {
    const auto& experiment = context.experiment;
    const auto results = context.engine.run(experiment.trials());
    const auto broken = analyse(
        context, results,
        [](const auto& /*result*/, FindingStream& findings) { return seeds_broken(findings); });
    const auto arms = by_arm(experiment, results, {});
    const auto percent = [&](const ArmResults& group, std::size_t kind) {
      return group.sample(
          [&](const auto& r) { return 100 * ratio(broken[r.index][kind], r.tally.open_seeds()); });
    };
    const auto covered = [](const ArmResults& group) {
      return group.sample(
          [&](const auto& r) { return newly_covered(r, covered_model(group.arm).value_or(0)); });
    };
    Table table{"breaking",
                "Seeds broken, and at what cost",
                {"broken: percent of the seeds that the oracle did not fire on at first, and that "
                 "gave a confirmed finding."}};
    for (const auto& group : arms) {
      auto row = group.label + Row{{"seeds", mean(group.sample(&Tally::seeds))},
                                   {"already_differ", mean(group.sample(&Tally::already_differ))}};
      if (group.arm.method.oracle->chosen_class())
        row.emplace_back("of_chosen_class", mean(group.sample(&Tally::of_chosen_class)));
      if (group.arm.method.validity) row.emplace_back("broken_validly", mean(percent(group, 1)));
      if (covered_model(group.arm)) row.emplace_back("newly_covered", mean(covered(group)));
      table.add(
          row +
          Row{{"passes_per_seed", mean(group.sample([](const auto& r) {
                 return ratio(r.tally.passes, r.tally.seeds);
               }))},
              {"seconds", mean(group.sample([](const auto& r) { return r.tally.seconds; }))}} +
          mean_and_range("broken", percent(group, 0)) +
          compare(experiment.published, group.arm, "broken", {}, percent(group, 0)));
    }
    finish_table(table, experiment, arms.front().label, "broken");

    Claims claims{experiment.published};
    for (const auto& [name, against, factor, quantity] : claims_) {
      const auto group_of = [&](const std::string& arm) {
        return std::ranges::find(arms, arm, [](const auto& group) { return group.arm.name; });
      };
      const auto figure = [&](const std::string& arm) {
        return quantity == "broken" ? percent(*group_of(arm), 0) : covered(*group_of(arm));
      };
      auto bar = figure(against);
      for (auto& value : bar) value *= factor;
      claims.add(group_of(name)->arm,
                 {.text = fmt::format("{} {} more than {}{}", name,
                                      quantity == "broken" ? "breaks" : "newly covers",
                                      factor == 1 ? "" : fmt::format("{} times ", factor), against),
                  .effect = quantity == "broken" ? "points of seeds past that" : "items past that",
                  .effects = differences(figure(name), bar)});
    }
    std::vector tables{table};
    std::ranges::move(radius_tables(context, results), std::back_inserter(tables));
    claims.append_to(tables);
    return tables;
  }

 private:
  static std::optional<std::size_t> covered_model(const Arm& arm) {
    const auto* target = arm.settings.find_path("generator.target");
    if (arm.measures.size() != 1 || arm.measures[0].setup.criterion != arm.method.guide.criterion ||
        target == nullptr || target->as<std::int64_t>() == nullptr)
      return std::nullopt;
    return arm.models.size() == 1 ? 0 : *target->as<std::int64_t>();
  }

  std::vector<PairwiseClaim> claims_;
};

}  // namespace

std::unique_ptr<Study> make_breaking(Options& options) {
  return std::make_unique<Breaking>(options);
}

}  // namespace dxrun
