#include <algorithm>
#include <cmath>
#include <set>

#include "study/arms/arm_results.hpp"
#include "study/arms/requirements.hpp"
#include "study/criteria/guided_runs.hpp"

namespace dxrun {
namespace {

// The weight that breaks most seeds, of those that raise the guide's own coverage if any do. A
// negligible weight would otherwise win wherever guidance harms, and hide that. The test is
// corrected for the number of weights, since one chance rise would decide the pick.
double pick_weight(std::span<const GuidedRun> runs, const GuidedRun& unguided, std::size_t member) {
  const auto is_own = [&](const GuidedRun& run) {
    return run.family == unguided.family && run.member == member;
  };
  const double level = 0.05 / static_cast<double>(std::ranges::count_if(runs, is_own));
  std::optional<std::pair<bool, double>> best;
  double weight = kNoValue;
  for (const auto& run : runs) {
    if (!is_own(run)) continue;
    const auto gain = differences(run.coverage(member), unguided.coverage(member));
    const std::pair merit{
        member != GuideFamily::kPlacebo && mean(gain) > 0 && t_test_p_value(gain) <= level,
        mean(run.broken())};
    if (best && merit <= *best) continue;
    best = merit;
    weight = run.weight;
  }
  return weight;
}

// Of the mutants that were no findings, the share that the search went on from.
Sample rates_of(const GuidedRun& run) {
  return sample_over(run.trials, [](const TrialResult& result) {
    const auto& tally = result.tally;
    const auto offered = tally.steps - tally.searches() - tally.found;
    return offered == 0 ? 0 : ratio(tally.queued, offered);
  });
}

// Tests at the picked weights, and where a guide keeps mutants, a first try of its placebo.
std::vector<GuidedRun> second_stage(std::span<const GuidedRun> first) {
  std::vector<GuidedRun> runs;
  for (const auto& run : first) {
    const auto* family = run.family;
    if (!family->is_weighted() && run.member > GuideFamily::kPlacebo)
      runs.push_back(
          {family, GuideFamily::kPlacebo, kNoValue, false, run.member, {mean(rates_of(run))}});
    if (!family->is_weighted() || run.member != GuideFamily::kUnguided) continue;
    runs.push_back({family, GuideFamily::kUnguided, 0, true});
    std::set<double> of_placebo;
    for (auto member = GuideFamily::kPlacebo; member < family->members.size(); ++member) {
      const double weight = pick_weight(first, run, member);
      if (member != GuideFamily::kPlacebo && family->generator().keeps_mutants()) {
        const auto& picked = *std::ranges::find_if(first, [&](const GuidedRun& other) {
          return other.family == family && other.member == member && other.weight == weight;
        });
        runs.push_back(
            {family, GuideFamily::kPlacebo, weight, false, member, {mean(rates_of(picked))}});
      } else if (of_placebo.insert(weight).second) {
        runs.push_back({family, GuideFamily::kPlacebo, weight, true});
      }
      if (member != GuideFamily::kPlacebo) runs.push_back({family, member, weight, true});
    }
  }
  return runs;
}

// A mutant that repeats an earlier one is never new, so a placebo admits fewer than its rate says.
// The first try shows by how much.
std::vector<GuidedRun> matched_placebos(std::span<const GuidedRun> earlier) {
  std::vector<GuidedRun> runs;
  for (const auto& tried : earlier) {
    if (tried.matches == 0) continue;
    auto rates = rates_of(*std::ranges::find_if(earlier, [&](const GuidedRun& run) {
      return run.family == tried.family && run.member == tried.matches && run.is_test;
    }));
    const double admitted = mean(rates_of(tried));
    for (auto& rate : rates)
      rate = std::min(1.0, admitted > 0 ? rate * tried.rates.front() / admitted : rate);
    runs.push_back({tried.family, tried.member, tried.weight, true, tried.matches, rates});
  }
  return runs;
}

// A guide's gradient costs passes. Where that has cost some run more than a twentieth of its steps,
// all tests are run again, for as many steps as the search without a guide took.
std::vector<GuidedRun> at_equal_steps(std::span<const GuidedRun> earlier) {
  constexpr double kTolerance = 0.05;
  std::vector<GuidedRun> runs;
  for (const auto& unguided : earlier) {
    if (!unguided.is_test || unguided.member != GuideFamily::kUnguided ||
        !unguided.family->is_weighted())
      continue;
    const auto steps = unguided.steps_taken();
    std::vector<GuidedRun> own;
    bool differs = false;
    for (const auto& run : earlier) {
      if (run.family != unguided.family || !run.is_test) continue;
      own.push_back({run.family, run.member, run.weight, true, run.matches, run.rates, steps});
      differs = differs || std::abs((mean(run.steps_taken()) / mean(steps)) - 1) > kTolerance;
    }
    if (differs) std::ranges::move(own, std::back_inserter(runs));
  }
  return runs;
}

class Guidance final : public Study {
 public:
  explicit Guidance(Options& options)
      : weights_{options.numbers("weights", {0.1, 1, 10, 100, 1000}, kPositive, "of each guide")},
        picking_{options.integer_or("auto", "picking_repetitions", {}, {1, 1e5},
                                    "runs of each weight; a third of the repetitions")},
        suite_size_(
            options.integer("suite_size", 25, kAtLeastOne, "findings in the suites of equal size")),
        mutants_{options.table("mutants")} {
    if (weights_.empty() ||
        std::ranges::adjacent_find(weights_, std::greater_equal{}) != weights_.end())
      options.reject("weights", "must list one or more weights, from the smallest up");
  }

  bool adjusts_guides() const override { return true; }

  void prepare(Experiment& experiment, Options& options) const override {
    require_classes(experiment, options);
    mutants_.prepare(experiment, options);
    require_budget(experiment, options);
    require_of_arms(
        experiment, options, "budget", "passes to be its only limit",
        [](const Arm& arm) { return arm.budget.findings == kUnlimited && !arm.budget.coverage; });
    require_of_arms(experiment, options, "generator.name", "deepxplore, dlfuzz or deephunter",
                    [](const Arm& arm) {
                      return arm.method.generator->traits.weighs_guide ||
                             arm.method.generator->traits.corpus != nullptr;
                    });
    require_of_arms(experiment, options, "seeds",
                    "a random order and a count of at most half the split, since it picks weights "
                    "on the other half",
                    [&](const Arm& arm) {
                      const auto data =
                          experiment.domain->splits.load(arm.seeds.split, options.problems());
                      return !arm.seeds.first && (!data || 2 * arm.seeds.count <= data->size());
                    });
    if (!options.problems().empty()) return;
    for (const auto& family : guide_families(experiment)) {
      if (family.members.size() > 2) continue;
      options.reject("name",
                     R"(needs {} with no guide, a placebo and some guide, as in )"
                     R"(vary.guide = [{{name = "none"}}, {{name = "placebo"}}, {{name = "nc"}}]. )"
                     "All their other settings must agree, so name dlfuzz's strategies, whose "
                     "default follows the guide",
                     family.name);
    }
  }

  Workload workload(const Experiment& experiment) const override {
    double trials = 0;
    for (const auto& arm : experiment.arms) {
      const double picking = ratio(picking_repetitions(experiment), experiment.repetitions);
      const auto& traits = arm.method.generator->traits;
      trials += traits.keeps_mutants() ? 2 + picking : 1;
      if (traits.weighs_guide) trials += picking * static_cast<double>(weights_.size());
      if (traits.weighs_guide && arm.models.size() > 1) ++trials;  // at equal steps
    }
    return {.searches = ratio(trials, experiment.arms.size())};
  }

  std::vector<Table> run(StudyContext& context) const override {
    const auto& experiment = context.experiment;
    const auto families = guide_families(experiment);
    Models models;
    std::vector<GuidedRun> runs;
    for (const auto& family : families) {
      const auto model = experiment.models_of(*family.members.front().arm).front();
      if (!contains(models, model)) models.push_back(model);
      add_first_stage(family, runs);
    }
    const auto kept = mutants_.draw(context, models);
    const GuidedSearch search{context, picking_repetitions(experiment), suite_size_, mutants_,
                              kept};
    search.run(runs);
    for (const auto stage : {second_stage, matched_placebos, at_equal_steps}) {
      auto later = stage(runs);
      if (!later.empty()) search.run(later);
      std::ranges::move(later, std::back_inserter(runs));
    }

    auto tables = guidance_tables(experiment, families, runs, kept, suite_size_);
    for (auto& table : std::span{tables}.first(2))
      note_spare_passes(context.engine.results(), table);
    return tables;
  }

 private:
  int picking_repetitions(const Experiment& experiment) const {
    return static_cast<int>(picking_.value_or(std::max(2, (experiment.repetitions + 2) / 3)));
  }

  void add_first_stage(const GuideFamily& family, std::vector<GuidedRun>& runs) const {
    for (std::size_t member = 0; member < family.members.size(); ++member) {
      if (!family.is_weighted()) {
        if (member != GuideFamily::kPlacebo) runs.push_back({&family, member, kNoValue, true});
      } else if (member == GuideFamily::kUnguided) {
        runs.push_back({&family, member, 0});
      } else {
        for (const double weight : weights_) runs.push_back({&family, member, weight});
      }
    }
  }

  std::vector<double> weights_;
  std::optional<std::int64_t> picking_;
  std::size_t suite_size_;
  ModelMutants mutants_;
};

}  // namespace

std::unique_ptr<Study> make_guidance(Options& options) {
  return std::make_unique<Guidance>(options);
}

}  // namespace dxrun
