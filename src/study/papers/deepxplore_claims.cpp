// The claims of DeepXplore's Tables 6 and 8 to 11. Each is tested only where it is published.
#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "study/outcomes/preset.hpp"

namespace dxrun {
namespace {

void claim_few_inputs_cover_little(const Outcomes& outcomes, Claims& claims, Table& /*table*/) {
  for (const auto& group : outcomes.arms) {
    for (const auto& part : parts_of(group, /*by_model=*/true)) {
      const double published = claims.published(group.arm, "coverage", part.keys);
      if (std::isnan(published) || published >= 50) continue;
      const auto covered = outcomes.sample("seed_coverage", group, part);
      claims.add(group.arm, {.text = "a few inputs leave most neurons uncovered",
                             .subject = describe(group.label + part.keys),
                             .effect = "percent uncovered",
                             .effects = differences(Sample(covered.size(), 100), covered),
                             .needs = 50,
                             .published = 100 - published});
    }
  }
}

void claim_full_coverage_is_reached(const Outcomes& outcomes, Claims& claims, Table& /*table*/) {
  for (const auto& group : outcomes.arms) {
    if (std::isnan(claims.published(group.arm, "seconds"))) continue;
    const auto reached = outcomes.sample("reached", group);
    claims.add(group.arm, {.text = "the search usually reaches full coverage",
                           .subject = describe(group.label),
                           .effect = "percent of repetitions",
                           .effects = reached,
                           .needs = 50,
                           .published = 100,
                           .bounds = wilson_interval(reached)});
  }
}

// Times from other hardware say only which setting was the fastest and which the slowest.
void claim_fastest_setting(const Outcomes& outcomes, Claims& claims, Table& /*table*/) {
  const auto& arms = outcomes.arms;
  const auto key = arms.front().arm.setting("study.key");
  const auto seconds = [&](std::size_t i) {
    return claims.published(arms[i].arm, "seconds_to_first");
  };
  const auto shown = [&](std::size_t i) {
    return fmt::format("{} (published {} s)", arms[i].arm.setting(key), seconds(i));
  };
  for (auto set : arms_along(outcomes.experiment.arms, key)) {
    std::erase_if(set, [&](std::size_t i) { return std::isnan(seconds(i)); });
    if (set.empty()) continue;
    const auto [fast, slow] = std::ranges::minmax(set, {}, seconds);
    if (seconds(fast) == seconds(slow)) continue;
    claims.add(arms[fast].arm,
               {.text = fmt::format("{} {} finds differences sooner than {}", column_for(key),
                                    shown(fast), shown(slow)),
                .subject = describe(arms[fast].label, key),
                .effect = "gain in differences per 1,000 steps",
                .effects = differences(outcomes.sample("per_1000_steps", arms[fast]),
                                       outcomes.sample("per_1000_steps", arms[slow]))});
  }
}

}  // namespace

std::unique_ptr<Study> make_seed_coverage(Options& options) {
  return make_preset(options, {.conclude = claim_few_inputs_cover_little});
}

std::unique_ptr<Study> make_full_coverage(Options& options) {
  return make_preset(options, {.conclude = claim_full_coverage_is_reached});
}

std::unique_ptr<Study> make_sweep(Options& options) {
  return make_preset(options, {.conclude = claim_fastest_setting});
}

}  // namespace dxrun
