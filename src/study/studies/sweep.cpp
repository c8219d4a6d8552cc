#include <algorithm>

#include <fmt/format.h>

#include "study/analysis/suites.hpp"
#include "study/arms/arm_results.hpp"
#include "study/replication/claims.hpp"

namespace dxrun {
namespace {

double until_first(const TrialResult& result, double effort) {
  return result.tally.found > 0 ? effort : kNoValue;
}

double per_thousand_steps(const TrialResult& result) {
  return 1000 * ratio(result.tally.found, result.tally.steps);
}

class Sweep final : public Study {
 public:
  explicit Sweep(Options& options)
      : key_{options.text("key", {}, "the varied key to sweep, such as generator.step")} {}

  void prepare(Experiment& experiment, Options& options) const override {
    const auto has_key = [&](const Arm& arm) { return arm.settings.find_path(key_) != nullptr; };
    if (options.has("key") && std::ranges::none_of(experiment.arms, has_key)) {
      options.reject("key", "no arm has such a key; write its whole path, as in generator.step");
    }
  }

  bool reads_inputs() const override { return false; }

  std::vector<Table> run(StudyContext& context) const override {
    const auto& experiment = context.experiment;
    const auto results = context.engine.run(experiment.trials());
    const auto yields = percent_of_seeds_found(context, results);
    std::vector<std::string> shown{"generator.mode"};
    if (key_ != shown.front()) shown.push_back(key_);
    const auto arms = by_arm(experiment, results, shown);
    Table table{"sweep", "Sweep of " + key_};
    for (const auto& group : arms) {
      const auto seconds =
          group.sample([](const auto& r) { return until_first(r, r.tally.seconds_to_first); });
      table.add(group.label + mean_and_range("yield", group.sample([&](const auto& r) {
                  return yields[r.index];
                })) +
                mean_and_range("per_1000_steps", group.sample(per_thousand_steps)) +
                mean_and_range("guide_coverage", group.sample(percent_guided)) +
                Row{{"none_found", std::ranges::count(group.sample(&Tally::found), 0)}} +
                mean_and_range("steps_to_first", group.sample([](const auto& r) {
                  return until_first(r, static_cast<double>(r.tally.steps_to_first));
                })) +
                Row{{"seconds_to_first", mean(seconds)}} +
                compare(experiment.published, group.arm, "seconds_to_first", {}, seconds));
    }
    table.notes = {
        "yield: percent of agreeing seeds that gave a difference. per_1000_steps: differences "
        "found.",
        "Effort to the first difference is summed over seeds in order, in the repetitions that "
        "found one;",
        "none_found counts the others. Seconds are one lane's share of CPU time."};
    table.hints = {{"x", column_for(key_)},
                   {"y", "yield\nper_1000_steps\nsteps_to_first\nguide_coverage"}};
    finish_table(table, experiment, arms.front().label, "seconds_to_first");
    std::vector tables{table};
    published_trend(experiment, arms).append_to(tables);
    return tables;
  }

 private:
  // Times from other hardware say only which setting was the fastest and which the slowest.
  Claims published_trend(const Experiment& experiment, std::span<const ArmResults> arms) const {
    Claims claims{experiment.published};
    const auto published = [&](std::size_t i) {
      return experiment.published.value(arms[i].arm, "seconds_to_first");
    };
    for (auto set : arms_along(experiment.arms, key_)) {
      std::erase_if(set, [&](std::size_t i) { return !published(i); });
      if (set.empty()) continue;
      const auto [fast, slow] = std::ranges::minmax(set, {}, published);
      if (published(fast) == published(slow)) continue;
      const auto shown = [&](std::size_t i) {
        return fmt::format("{} (published {} s)", arms[i].arm.setting(key_),
                           published(i).value_or(0));
      };
      claims.add(arms[fast].arm, {.text = fmt::format("{} {} finds differences sooner than {}",
                                                      column_for(key_), shown(fast), shown(slow)),
                                  .subject = describe(arms[fast].label, key_),
                                  .effect = "gain in differences per 1,000 steps",
                                  .effects = differences(arms[fast].sample(per_thousand_steps),
                                                         arms[slow].sample(per_thousand_steps))});
    }
    return claims;
  }

  std::string key_;
};

}  // namespace

std::unique_ptr<Study> make_sweep(Options& options) { return std::make_unique<Sweep>(options); }

}  // namespace dxrun
