#include <set>

#include "study/claims.hpp"
#include "study/suites.hpp"
#include "study/tables.hpp"

namespace dxrun {
namespace {

// For each trial: the seeds that gave a confirmed finding, and those that gave a valid one.
Numbers seeds_broken(std::span<const Finding> findings) {
  std::set<std::uint32_t> confirmed;
  std::set<std::uint32_t> valid;
  for (const auto& finding : findings) {
    if (finding.step == 0 || !finding.confirmed) continue;
    confirmed.insert(finding.seed);
    if (finding.resembles_data()) valid.insert(finding.seed);
  }
  return {static_cast<double>(confirmed.size()), static_cast<double>(valid.size())};
}

// What each arm gets out of the same seeds, and what that costs.
class Breaking final : public Study {
 public:
  bool reads_inputs() const override { return false; }

  std::vector<Table> run(Lab& lab) const override {
    const auto& experiment = lab.experiment;
    const auto results = lab.engine.run(experiment.trials());
    const auto broken = analyse(
        lab, results, [](const auto& /*result*/, auto findings) { return seeds_broken(findings); });
    const auto arms = by_arm(experiment, results, {});
    Table table{"breaking",
                "Seeds broken, and at what cost",
                {"broken: percent of the seeds that the oracle did not fire on at first, and that "
                 "gave a confirmed finding."}};
    for (const auto& group : arms) {
      const auto percent = [&](std::size_t kind) {
        return group.sample([&](const auto& r) {
          return 100 * ratio(broken[r.index][kind], r.tally.seeds - r.tally.already_differ);
        });
      };
      auto row = group.label + Row{{"seeds", mean(group.sample(&Tally::seeds))},
                                   {"already_differ", mean(group.sample(&Tally::already_differ))}};
      if (group.arm.method.validity) row.emplace_back("broken_validly", mean(percent(1)));
      if (group.arm.method.guide && group.arm.method.generator->takes_guidance())
        row.emplace_back(
            "guide_covered",
            mean(group.sample([](const auto& r) { return r.guided_in_all().covered; })));
      table.add(
          row +
          Row{{"passes_per_seed", mean(group.sample([](const auto& r) {
                 return ratio(r.tally.passes, r.tally.seeds);
               }))},
              {"seconds", mean(group.sample([](const auto& r) { return r.tally.seconds; }))}} +
          mean_and_range("broken", percent(0)) +
          experiment.published.compare(group.arm, "broken", {}, percent(0)));
    }
    finish_table(table, experiment, arms.front().label, "broken");
    return {table};
  }
};

}  // namespace

std::unique_ptr<Study> make_breaking(Options& /*options*/) { return std::make_unique<Breaking>(); }

}  // namespace dxrun
