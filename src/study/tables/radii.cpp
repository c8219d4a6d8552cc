#include <algorithm>
#include <cmath>
#include <map>

#include "study/analysis/suites.hpp"
#include "study/arms/arm_results.hpp"
#include "study/tables/tables.hpp"

namespace dxrun {
namespace {

std::optional<Norm> norm_of(const Method& method) {
  return method.generator->traits.minimised_norm;
}

// For each seed on which the oracle was silent, ascending. Infinity where nothing was found.
Numbers distances_of(const TrialResult& result, FindingStream& findings) {
  const auto norm = norm_of(result.trial.method);
  Numbers distances;
  while (const auto* finding = norm ? findings.next() : nullptr) {
    if (finding->step > 0 && finding->confirmed)
      distances.push_back(norm == Norm::kL2 ? finding->l2 : finding->linf);
  }
  std::ranges::sort(distances);
  if (norm) distances.resize(result.tally.open_seeds(), INFINITY);
  return distances;
}

// Round numbers from 0 to the largest distance.
Numbers radii_up_to(double largest) {
  constexpr int kMostRadii = 30;
  if (largest <= 0) return {0};
  const double power = std::pow(10, std::floor(std::log10(largest / kMostRadii)));
  int times = 10;
  for (const int finer : {5, 2}) {
    if (finer * power * kMostRadii >= largest) times = finer;
  }
  Numbers radii{0};
  // Dividing gives the nearest double to 0.3, which multiplying would not.
  for (double count = times; radii.back() < largest; count += times)
    radii.push_back(power < 1 ? count / std::round(1 / power) : count * power);
  return radii;
}

}  // namespace

std::vector<Table> radius_tables(StudyContext& context, std::span<const TrialResult> results) {
  const auto& experiment = context.experiment;
  const auto minimises = [](const Arm& arm) { return norm_of(arm.method).has_value(); };
  if (std::ranges::none_of(experiment.arms, minimises)) return {};
  const auto distances = analyse(context, results, distances_of);
  std::map<Norm, double> largest;
  for (const auto& result : results) {
    const auto norm = norm_of(result.trial.method);
    if (!norm) continue;
    for (const double distance : distances[result.index]) {
      auto& most = largest[*norm];
      if (std::isfinite(distance)) most = std::max(most, distance);
    }
  }

  Table smallest{"smallest",
                 "The change that it takes",
                 {"Distances are on the declared scale, over the seeds that could give a finding "
                  "and were none at first. A seed with no finding counts as infinitely far, so the "
                  "median is empty unless over half are broken in every repetition.",
                  "They are upper bounds: a longer search may come nearer."}};
  Table radii{"radii", "Percent of seeds broken within each radius"};
  const auto arms = by_arm(experiment, results, {"generator.norm"});
  for (const auto& group : arms) {
    const auto norm = norm_of(group.arm.method);
    if (!norm) continue;
    const auto within = [&](double radius) {
      return group.sample([&](const TrialResult& result) {
        const auto& own = distances[result.index];
        const auto end = std::ranges::upper_bound(own, static_cast<float>(radius));
        return 100 * ratio(end - own.begin(), own.size());
      });
    };
    const auto grid = radii_up_to(largest[*norm]);
    auto medians =
        group.sample([&](const TrialResult& result) { return median(distances[result.index]); });
    if (std::ranges::any_of(medians, [](double middle) { return std::isinf(middle); }))
      medians = {kNoValue};
    smallest.add(group.label + Row{{"broken", mean(within(grid.back()))}} +
                 mean_and_range("median", medians));
    for (const double radius : grid)
      radii.add(group.label + Row{{"radius", radius}} + mean_and_range("broken", within(radius)));
  }
  radii.hints = {{"x", "radius"}, {"y", "broken"}, {"panels", "norm"}};
  finish_table(smallest, experiment, arms.front().label, "");
  finish_table(radii, experiment, arms.front().label + Row{{"radius", 0}}, "");
  return {smallest, radii};
}

}  // namespace dxrun
