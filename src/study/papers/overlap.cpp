#include <algorithm>

#include <fmt/format.h>

#include "study/analysis/suites.hpp"
#include "study/arms/arm_results.hpp"
#include "study/replication/claims.hpp"

namespace dxrun {
namespace {

class Overlap final : public Study {
 public:
  explicit Overlap(Options& options)
      : pairs_{options.integer("pairs", 100, {1, 1e6}, "pairs of each kind")} {}

  void prepare(Experiment& experiment, Options& options) const override {
    require_labels(experiment, options);

    require_of_arms(experiment, options, "guide.name", "a guide whose items single inputs cover",
                    [](const Arm& arm) {
                      return arm.method.guide && arm.method.guide->kind == Traits::Kind::kItems;
                    });
    require_of_arms(experiment, options, "models", "exactly one model, as in models = [2]",
                    [](const Arm& arm) { return arm.models.size() == 1; });
  }

  std::vector<Table> run(StudyContext& context) const override {
    const auto& experiment = context.experiment;
    const auto results = context.engine.run(experiment.trials());
    const auto counts =
        analyse(context, results, [&](const auto& result, FindingStream& /*findings*/) {
          return count(context.engine, result.trial);
        });
    Table table{"overlap",
                fmt::format("The guide's items covered by {} pairs of seeds of each kind", pairs_)};
    Claims claims{experiment.published};
    Row label;
    for (const auto& group : by_arm(experiment, results, {"guide.threshold"})) {
      const auto sample = [&](std::size_t i) {
        return group.sample([&](const auto& result) { return counts[result.index][i]; });
      };
      for (std::size_t i = 0; i < 4; ++i) {
        const std::string quantity = i % 2 == 0 ? "active" : "shared";
        const Row keys{{"classes", i < 2 ? "different" : "same"}, {"quantity", quantity}};
        label = group.label + keys;
        table.add(label + mean_and_range("ours", sample(i)) +
                  compare(experiment.published, group.arm, quantity, keys, sample(i)));
      }
      const auto published = [&](const char* classes) {
        return experiment.published.number(group.arm, "shared", {{"classes", classes}});
      };
      claims.add(group.arm, {.text = "inputs of one class share more neurons",
                             .subject = describe(group.label),
                             .effect = "gain in shared",
                             .effects = differences(sample(3), sample(1)),
                             .published = published("same") - published("different")});
    }
    table.notes = {"active: covered by one input. shared: covered by both inputs of a pair."};
    finish_table(table, experiment, label, "ours");
    std::vector tables{table};
    claims.append_to(tables);
    return tables;
  }

 private:
  // Active and shared items for pairs of different classes, then for pairs of the same class.
  Numbers count(Engine& engine, const Trial& trial) const {
    const auto seeds = rows_of(*trial.data, *trial.seeds);
    const auto coverage = engine.calibrations().start(trial.method.guide, trial.models.front());
    std::vector<std::vector<std::size_t>> items(seeds.size());
    observe_all(
        engine.batchers(), trial.models.front(), {&coverage, 1}, seeds,
        [&](std::size_t row, std::size_t, const Observation& seen) { items[row] = seen.items; });
    for (auto& covered : items) std::ranges::sort(covered);
    auto rng = trial.rng.stream("pairs");
    Numbers numbers;
    for (const bool same : {false, true}) {
      Sample active;
      Sample shared;
      for (std::int64_t pair = 0; pair < pairs_; ++pair) {
        const auto first = rng.below(seeds.size());
        std::vector<std::size_t> partners;
        for (std::size_t row = 0; row < seeds.size(); ++row) {
          if (row != first && (seeds.label(row) == seeds.label(first)) == same)
            partners.push_back(row);
        }
        if (partners.empty()) continue;
        const auto& other = items[partners[rng.below(partners.size())]];
        std::vector<std::size_t> both;
        std::ranges::set_intersection(items[first], other, std::back_inserter(both));
        active.push_back(ratio(items[first].size() + other.size(), 2));
        shared.push_back(static_cast<double>(both.size()));
      }
      numbers.insert(numbers.end(), {mean(active), mean(shared)});
    }
    return numbers;
  }

  std::int64_t pairs_;
};

}  // namespace

std::unique_ptr<Study> make_overlap(Options& options) { return std::make_unique<Overlap>(options); }

}  // namespace dxrun
