#include <algorithm>

#include "study/outcomes/preset.hpp"

namespace dxrun {
namespace {

// Returns the active and shared items for pairs of different classes, then for pairs of one class.
Numbers count_overlap(Engine& engine, const Trial& trial, std::int64_t pairs) {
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
    for (std::int64_t pair = 0; pair < pairs; ++pair) {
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

void prepare_overlap(Experiment& experiment, Options& options) {
  require_labels(experiment, options);
  require_of_arms(experiment, options, "guide.name", "a guide whose items single inputs cover",
                  [](const Arm& arm) {
                    return arm.method.guide && arm.method.guide->kind == Traits::Kind::kItems;
                  });
  require_one_model(experiment, options);
}

void claim_one_class_shares_more(const Outcomes& outcomes, Claims& claims, Table& /*table*/) {
  for (const auto& group : outcomes.arms) {
    const auto side = [&](const std::string& name) {
      return Side{group.arm, outcomes.sample(name, group), outcomes.quantity(name).keys};
    };
    claims.add_gain(
        {"inputs of one class share more neurons", describe(group.label), "gain in shared"},
        "shared", side("shared_same"), side("shared_different"));
  }
}

}  // namespace

std::unique_ptr<Study> make_overlap(Options& options) {
  const auto pairs = options.integer("pairs", 100, {1, 1e6}, "pairs of each kind");
  std::vector<Quantity> own;
  for (const std::string classes : {"different", "same"}) {
    const Row keys{{"classes", classes}};
    own.push_back({.name = "active_" + classes, .meaning = "covered by one input", .keys = keys});
    own.push_back(
        {.name = "shared_" + classes, .meaning = "covered by both of a pair", .keys = keys});
  }
  const auto scan = [=](Engine& engine, const TrialResult& result, FindingStream& /*findings*/) {
    return count_overlap(engine, result.trial, pairs);
  };
  return make_preset(options, {from_scan(scan, own), prepare_overlap, claim_one_class_shares_more});
}

}  // namespace dxrun
