#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include <fmt/format.h>

#include "study/analysis/suites.hpp"
#include "study/arms/arm_results.hpp"
#include "study/replication/claims.hpp"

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

// The distance between findings, their (original, new) class pairs, and those pairs' entropy in
// bits.
Numbers spread_of(const Backend& backend, const TrialResult& result,
                  std::span<const Finding> findings) {
  std::vector<const Finding*> found;
  std::vector<std::uint32_t> seeds;
  for (const auto& finding : findings) {
    if (finding.step == 0) continue;
    found.push_back(&finding);
    seeds.push_back(finding.seed);
  }
  const auto original =
      predictions(backend, result.trial.models.front()->graph, rows_of(*result.trial.data, seeds));
  std::map<std::pair<int, float>, double> pairs;
  for (std::size_t i = 0; i < found.size(); ++i) {
    const auto& output = found[i]->output;
    ++pairs[{original[i], *std::ranges::max_element(output, {}, [&](float answer) {
               return static_cast<int>(answer) != original[i];
             })}];
  }
  double entropy = found.empty() ? kNoValue : 0;
  for (const auto& [pair, count] : pairs)
    entropy -= ratio(count, found.size()) * std::log2(ratio(count, found.size()));
  return {mean_distance_between(generated_inputs(result, findings), result.trial.method.space.unit),
          static_cast<double>(pairs.size()), entropy};
}

class Diversity final : public Study {
 public:
  void prepare(Experiment& experiment, Options& options) const override {
    require_images(experiment, options);
    require_classes(experiment, options);

    require_guide(experiment, options);
  }

  std::vector<Table> run(StudyContext& context) const override {
    const auto& experiment = context.experiment;
    const auto results = context.engine.run(experiment.trials());
    const auto spreads =
        analyse(context, results, [&](const auto& result, FindingStream& findings) {
          return spread_of(context.backend(), result, budgeted_findings(result, findings));
        });
    const auto spread = [&](std::size_t i) {
      return [&, i](const TrialResult& r) { return spreads[r.index][i]; };
    };
    struct Quantity {
      std::string name;
      std::string claim;
      std::function<double(const TrialResult&)> of;
    };
    const std::vector<Quantity> quantities{
        {"l1", "guidance raises the distance from the seed",
         [](const auto& r) { return ratio(r.tally.l1, r.tally.found); }},
        {"coverage", "guidance raises coverage", percent_guided},
        {"found", "", [](const auto& r) { return static_cast<double>(r.tally.found); }},
        {"l1_between", "guidance raises the distance between findings", spread(0)},
        {"class_pairs", "", spread(1)},
        {"pair_entropy", "guidance spreads findings over more class pairs", spread(2)}};

    const auto arms = by_arm(experiment, results, {"generator.mode", "generator.lambda2"});
    Table table{"diversity", "Diversity of the findings"};
    for (const auto& [name, claim, of] : quantities) {
      for (const auto& group : arms) {
        const auto sample = group.sample(of);
        table.add(Row{{"quantity", name}} + group.label + mean_and_range("ours", sample) +
                  compare(experiment.published, group.arm, name, {}, sample));
      }
    }
    table.notes = {
        "l1 is to the seed and l1_between to the other findings, on the declared scale, as valid "
        "images.",
        "coverage is the guide's in percent (or its count), mean of the models, by inputs as the "
        "search saw them.",
        "class_pairs counts distinct (original, new) classes; pair_entropy is theirs in bits."};
    finish_table(table, experiment, Row{{"quantity", ""}} + arms.front().label, "ours");

    Claims claims{experiment.published};
    for (const auto& [name, claim, of] : quantities) {
      for (const auto& set : arms_along(experiment.arms, "generator.lambda2")) {
        const auto off = std::ranges::find(
            set, "0", [&](std::size_t i) { return arms[i].arm.setting("generator.lambda2"); });
        for (const auto on : set) {
          if (claim.empty() || off == set.end() || on == *off) continue;
          const auto published = [&](std::size_t i) {
            return experiment.published.number(arms[i].arm, name);
          };
          claims.add(arms[on].arm,
                     {.text = claim,
                      .subject = describe(arms[on].label),
                      .effect = "gain in " + name,
                      .effects = differences(arms[on].sample(of), arms[*off].sample(of)),
                      .published = published(on) - published(*off)});
        }
      }
    }
    std::vector tables{table};
    claims.append_to(tables);
    return tables;
  }
};

}  // namespace

std::unique_ptr<Study> make_diversity(Options& /*options*/) {
  return std::make_unique<Diversity>();
}

}  // namespace dxrun
