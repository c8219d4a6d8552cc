#include "study/outcomes/pairwise_claims.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "study/arms/requirements.hpp"

namespace dxrun {

bool Baseline::pairs(const Arm& arm, const Arm& candidate) const {
  return candidate.setting(key) == value && std::ranges::all_of(within, [&](const auto& path) {
           return candidate.setting(path) == arm.setting(path);
         });
}

void Baseline::check(const Experiment& experiment, Options& options) const {
  for (const auto& path : within) {
    if (value.empty()) return options.reject("within", "applies only with a baseline");
    if (std::ranges::all_of(experiment.arms,
                            [&](const Arm& arm) { return arm.setting(path).empty(); }))
      options.reject("within", "no arm has a setting " + path);
  }
  if (value.empty()) return;
  require_of_arms(
      experiment, options, key,
      fmt::format("exactly one arm with \"{}\" here, among those that agree on study.within",
                  value),
      [&](const Arm& arm) {
        return std::ranges::count_if(experiment.arms,
                                     [&](const Arm& other) { return pairs(arm, other); }) == 1;
      });
}

std::vector<std::size_t> Baseline::indices(std::span<const Arm> arms) const {
  if (value.empty()) return {};
  return to_vector(arms, [&](const Arm& arm) -> std::size_t {
    return std::ranges::find_if(arms, [&](const Arm& other) { return pairs(arm, other); }) -
           arms.begin();
  });
}

void PairwiseClaim::check(const Experiment& experiment, const Baseline& baseline,
                          Options& options) const {
  if (arm.empty() && baseline.value.empty())
    options.reject("claims", R"(needs a baseline, or tables such as {arm = "a", against = "b"})");
  for (const auto& name : {arm, against}) {
    if (!arm.empty() && !contains(experiment.arms, name, &Arm::name))
      options.reject("claims", "no arm is named " + name);
  }
}

void PairwiseClaim::test(const Outcomes& outcomes, const Baseline& baseline, bool at_equal_cost,
                         Claims& claims) const {
  const bool is_cost = outcomes.quantity(quantity).kind == Quantity::Kind::kCost;
  const double sign = is_cost ? -1 : 1;
  const auto times = factor == 1 ? "" : fmt::format("{} times ", factor);
  for (const auto& ours : outcomes.arms) {
    if (!arm.empty() && ours.arm.name != arm) continue;
    const auto& theirs = *std::ranges::find_if(outcomes.arms, [&](const ArmResults& other) {
      return arm.empty() ? baseline.pairs(ours.arm, other.arm) : other.arm.name == against;
    });
    if (arm.empty() && &ours == &theirs) continue;
    Claim claim{.text = fmt::format("{} beats {}{} in {}",
                                    arm.empty() ? ours.arm.setting(baseline.key) : arm, times,
                                    arm.empty() ? baseline.value : against, quantity),
                .subject = arm.empty() ? describe(ours.label, baseline.key) : "",
                .effect = (is_cost ? "fall in " : "gain in ") + quantity};
    if (quantity == "coverage_gain") {  // it is a difference already, and is published as one
      claim.effect = quantity;
      claim.published = claims.published(ours.arm, quantity);
    }
    claim.comparable = !at_equal_cost || spent_alike(ours.trials, theirs.trials);
    const Part part{.baseline = &theirs};
    claims.add_gain(claim, quantity, {ours.arm, outcomes.sample(quantity, ours, part), {}, sign},
                    {theirs.arm, outcomes.sample(quantity, theirs, part), {}, sign * factor});
  }
}

std::vector<PairwiseClaim> read_claims(Options& options, const std::vector<std::string>& usual) {
  std::vector<PairwiseClaim> claims;
  const auto given = options.preferred("claims");
  if (const auto* first = given ? given->find_path("0") : nullptr;
      first != nullptr && first->is_table()) {
    for (auto* claim : options.tables("claims")) {
      claims.push_back({claim->text("quantity", "broken", "what is compared"),
                        claim->text("arm", {}, "an arm's name"),
                        claim->text("against", {}, "another's"),
                        claim->number("factor", 1, kPositive, "on the other's figure")});
      if (claim->has("arm") && claims.back().arm.empty()) claim->reject("arm", "must name an arm");
    }
    return claims;
  }
  for (const auto& name : options.texts("claims", usual,
                                        "quantities in which each arm beats its "
                                        "baseline, or tables {arm, against, quantity, factor}"))
    claims.push_back({name});
  return claims;
}

}  // namespace dxrun
