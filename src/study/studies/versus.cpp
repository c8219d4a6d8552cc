#include <algorithm>

#include <fmt/format.h>

#include "base/text.hpp"
#include "study/analysis/suites.hpp"
#include "study/arms/arm_results.hpp"
#include "study/outcomes/yield.hpp"
#include "study/replication/claims.hpp"

namespace dxrun {
namespace {

struct Quantity {
  std::string name;
  std::function<double(const TrialResult&)> value;  // none where it needs the baseline
  std::string claim;
  bool less_is_better = false;
};

auto of_yield(double Yield::* value) {
  return [value](const TrialResult& result) { return yield_of(result).*value; };
}

const std::vector<Quantity>& quantities() {
  static const std::vector<Quantity> kQuantities{
      {"found", of_yield(&Yield::findings), "finds more inputs than"},
      {"seeds_broken", of_yield(&Yield::seeds_broken), "breaks more seeds than"},
      {"relative_l2", of_yield(&Yield::relative_l2), "changes its seeds less than", true},
      {"guide_coverage", percent_guided, "covers more in its search than"},
      {"coverage_gain", nullptr, "covers more than"}};
  return kQuantities;
}

class Versus final : public Study {
 public:
  explicit Versus(Options& options)
      : key_{options.text("key", "generator.name", "the setting in which the arms compete")},
        baseline_{options.text("baseline", "deepxplore", "its value in the baseline")},
        within_{options.texts("within", {}, "settings that an arm shares with its baseline")} {
    std::vector<std::string> known;
    for (const auto& quantity : quantities()) known.push_back(quantity.name);
    claims_ = options.texts("claims", {"found"}, "any of " + join(known, ", "));
    for (const auto& name : claims_) {
      if (std::ranges::count(known, name) == 0)
        options.reject("claims",
                       fmt::format("\"{}\" is not known; {}", name, suggest(name, known)));
    }
  }

  void prepare(Experiment& experiment, Options& options) const override {
    require_measure(experiment, options);
    require_of_arms(
        experiment, options, key_,
        fmt::format("exactly one arm with \"{}\" here, among those that agree on study.within",
                    baseline_),
        [&](const Arm& arm) {
          return std::ranges::count_if(experiment.arms, [&](const Arm& other) {
                   return is_baseline_of(other, arm);
                 }) == 1;
        });
    for (const auto& path : within_) {
      if (std::ranges::any_of(experiment.arms,
                              [&](const Arm& arm) { return !arm.setting(path).empty(); }))
        continue;
      options.reject("within", fmt::format("no arm has a setting {}", path));
    }
  }

  std::vector<Table> run(StudyContext& context) const override {
    const auto& experiment = context.experiment;
    const auto results = run_with_yields(context, experiment.trials(), /*confirmed_only=*/false);
    const auto arms = by_arm(experiment, results, {"generator.mode", key_});
    const auto of = [&](const ArmResults& group, double Yield::* value) {
      return group.sample(of_yield(value));
    };

    Table table{"versus",
                "What each arm finds",
                {"Distances are to the valid form; relative_l2 is over the seed's own norm. "
                 "coverage is that of the seeds and findings by the arm's first measure, and "
                 "seed_coverage that of the seeds alone. guide_coverage is the guide's, of all "
                 "that the search kept."}};
    Table compared{"published",
                   "Against the published values",
                   {"coverage_gain is over the baseline, in the models that both have."}};
    Claims claims{experiment.published};
    for (const auto& group : arms) {
      table.add(group.label + Row{{"agreeing", mean(group.sample([](const auto& r) {
                                     return r.tally.seeds - r.tally.already_differ;
                                   }))}} +
                mean_and_range("found", group.sample(&Tally::found)) +
                Row{{"confirmed", mean(group.sample(&Tally::confirmed))},
                    {"seeds_broken", mean(of(group, &Yield::seeds_broken))},
                    {"l2", mean(of(group, &Yield::l2))},
                    {"relative_l2", mean(of(group, &Yield::relative_l2))},
                    {"coverage",
                     mean(group.sample([](const auto& r) { return coverage_of(r, 0, kBoth); }))},
                    {"seed_coverage",
                     mean(group.sample([](const auto& r) { return coverage_of(r, 0, kSeeds); }))},
                    {"guide_coverage", mean(group.sample(percent_guided))},
                    {"passes", mean(group.sample(&Tally::passes))},
                    {"seconds_per_finding", mean(group.sample([](const auto& r) {
                       return ratio(r.tally.seconds, r.tally.found);
                     }))}});
      const auto& baseline = *std::ranges::find_if(
          arms, [&](const ArmResults& other) { return is_baseline_of(other.arm, group.arm); });
      for (const auto& [name, value, claim, less_is_better] : quantities()) {
        const auto ours =
            value != nullptr ? group.sample(value) : group.sample([&](const TrialResult& result) {
              return coverage_gain(result, baseline.trials[result.trial.repetition]);
            });
        if (const auto verdict = compare(experiment.published, group.arm, name, {}, ours);
            !verdict.empty()) {
          compared.add(Row{{"quantity", name}} + group.label + mean_and_range("ours", ours) +
                       verdict);
        }
        if (&baseline == &group || std::ranges::count(claims_, name) == 0) continue;
        const auto theirs = value != nullptr ? baseline.sample(value) : Sample(ours.size());
        const double published =
            experiment.published.number(group.arm, name) -
            (value != nullptr ? experiment.published.number(baseline.arm, name) : 0);
        claims.add(
            group.arm,
            {.text = fmt::format("{} {} {}", group.arm.setting(key_), claim, baseline_),
             .subject = describe(group.label, key_),
             .effect = (less_is_better     ? "fall in "
                        : value != nullptr ? "gain in "
                                           : "") +
                       name,
             .effects = less_is_better ? differences(theirs, ours) : differences(ours, theirs),
             .published = less_is_better ? -published : published,
             .comparable = experiment.published.departures(baseline.arm).empty()});
      }
    }
    finish_table(table, experiment, arms.front().label, "");
    finish_table(compared, experiment, Row{{"quantity", ""}} + arms.front().label, "ours");
    std::vector tables{table};
    if (compared.rows() > 0) tables.push_back(compared);
    claims.append_to(tables);
    return tables;
  }

 private:
  bool is_baseline_of(const Arm& candidate, const Arm& arm) const {
    return candidate.setting(key_) == baseline_ &&
           std::ranges::all_of(within_, [&](const auto& path) {
             return candidate.setting(path) == arm.setting(path);
           });
  }

  std::string key_;
  std::string baseline_;
  std::vector<std::string> within_;
  std::vector<std::string> claims_;
};

}  // namespace

std::unique_ptr<Study> make_versus(Options& options) { return std::make_unique<Versus>(options); }

}  // namespace dxrun
