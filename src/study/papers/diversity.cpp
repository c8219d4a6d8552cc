#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "study/outcomes/preset.hpp"

namespace dxrun {
namespace {

// The mean L1 distance over all pairs, from each pixel's histogram: every grey level's boundary is
// crossed by the pairs with one image on each side of it.
double mean_distance_between(const Dataset& images, float unit) {
  std::vector<std::array<std::uint32_t, 256>> histograms(images.shape().size());
  for (std::size_t row = 0; row < images.size(); ++row) {
    for (std::size_t i = 0; const auto level : images.encoded(row)) ++histograms[i++][level];
  }
  const auto count = static_cast<double>(images.size());
  double total = 0;
  for (const auto& histogram : histograms) {
    double below = 0;
    for (const auto here : histogram) {
      below += here;
      total += below * (count - below);
    }
  }
  return ratio(total / unit, count * (count - 1) / 2);
}

Numbers spread_of(Engine& engine, const TrialResult& result, FindingStream& stream) {
  const auto& trial = result.trial;
  auto found = budgeted_findings(result, stream);
  std::erase_if(found, [](const Finding& finding) { return finding.step == 0; });
  const auto original = predictions(engine.batchers().backend(), *trial.models.front(),
                                    rows_of(*trial.data, to_vector(found, &Finding::seed)));
  std::map<std::pair<int, float>, double> pairs;
  for (std::size_t i = 0; i < found.size(); ++i) {
    const auto& output = found[i].output;
    ++pairs[{original[i], *std::ranges::max_element(output, {}, [&](float answer) {
               return static_cast<int>(answer) != original[i];
             })}];
  }
  double entropy = found.empty() ? kNoValue : 0;
  for (const auto& [pair, count] : pairs)
    entropy -= ratio(count, found.size()) * std::log2(ratio(count, found.size()));
  return {mean_distance_between(generated_inputs(result, found), trial.method.space.unit),
          static_cast<double>(pairs.size()), entropy};
}

void prepare_diversity(Experiment& experiment, Options& options) {
  require_images(experiment, options);
  require_classes(experiment, options);
}

void claim_guidance_diversifies(const Outcomes& outcomes, Claims& claims, Table& /*table*/) {
  const auto& arms = outcomes.arms;
  for (const auto& [name, heading, text] :
       {std::tuple{"found_l1", "l1", "guidance raises the distance from the seed"},
        {"guide_coverage", "coverage", "guidance raises coverage"},
        {"l1_between", "l1_between", "guidance raises the distance between findings"},
        {"pair_entropy", "pair_entropy", "guidance spreads findings over more class pairs"}}) {
    const auto side = [&, quantity = name](std::size_t i) {
      return Side{arms[i].arm, outcomes.sample(quantity, arms[i])};
    };
    for (const auto& set : arms_along(outcomes.experiment.arms, "generator.lambda2")) {
      const auto off = std::ranges::find(
          set, "0", [&](std::size_t i) { return arms[i].arm.setting("generator.lambda2"); });
      for (const auto on : set) {
        if (off == set.end() || on == *off) continue;
        claims.add_gain({text, describe(arms[on].label), std::string{"gain in "} + heading},
                        heading, side(on), side(*off));
      }
    }
  }
}

}  // namespace

std::unique_ptr<Study> make_diversity(Options& options) {
  const auto own = from_scan(
      spread_of, {{"l1_between", "mean L1 distance between two findings"},
                  {"class_pairs", "distinct pairs of a seed's class and its finding's new one"},
                  {"pair_entropy", "the entropy of those pairs, in bits"}});
  return make_preset(options, {own, prepare_diversity, claim_guidance_diversifies});
}

}  // namespace dxrun
