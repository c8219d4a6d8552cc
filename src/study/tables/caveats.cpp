#include <algorithm>
#include <map>

#include <fmt/format.h>

#include "base/text.hpp"
#include "study/tables/tables.hpp"

namespace dxrun {
namespace {

using Notes = std::vector<std::string>;

// The limits that the arms have, of those that keep a search short or near its seed.
std::string limits_to_raise(const Experiment& experiment) {
  std::vector<std::string> keys;
  for (const std::string key : {"generator.passes", "generator.iterations", "generator.max_steps",
                                "generator.epsilon", "budget.passes", "budget.passes_per_seed",
                                "constraint.epsilon", "constraint.max_shift", "seeds.count"}) {
    if (std::ranges::any_of(experiment.arms, [&](const Arm& arm) {
          return !arm.setting(key).empty() && arm.setting(key) != "none";
        }))
      keys.push_back(key);
  }
  return join(keys, " or ");
}

// Returns whether there are any.
bool note_unused_mutators(const Experiment& experiment, std::span<const TrialResult> results,
                          Notes& notes) {
  std::map<std::string, Tally> tallies;
  for (const auto& result : results)
    tallies[result.trial.arm].merge_fates(result.tally.mutator_fates);
  std::map<std::string, std::vector<std::string>> arms_by_note;
  for (const auto& arm : experiment.arms) {
    const auto [names, keys] =
        arm.method.generator->unused_mutators(tallies[arm.name].mutator_fates);
    if (names.empty()) continue;
    arms_by_note[fmt::format("the bound rejected every use of {}. Raise {} to test those.",
                             join(names, "; "), keys)]
        .push_back(arm.name);
  }
  for (const auto& [note, arms] : arms_by_note) {
    notes.push_back(fmt::format(
        "In {}, {}", arms.size() == experiment.arms.size() ? "this run" : join(arms, " and "),
        note));
  }
  return !arms_by_note.empty();
}

void note_empty_search(const Experiment& experiment, std::span<const TrialResult> results,
                       bool mutants_were_rejected, Notes& notes) {
  Tally all;
  for (const auto& result : results) {
    if (!result.trial.method.generator->traits.changes_seeds) continue;
    if (result.tally.found > 0) return;
    all.seeds += result.tally.seeds;
    all.already_differ += result.tally.already_differ;
    all.set_aside += result.tally.set_aside;
    all.blank += result.tally.blank;
    all.unmoved += result.tally.unmoved;
    all.steps += result.tally.steps;
    all.passes += result.tally.passes;
  }
  if (all.seeds == 0) return;
  if (all.already_differ == all.seeds) {
    notes.push_back(fmt::format(
        "No search was needed: the oracle fires on all {} seeds as they are. If that is a "
        "surprise, check the models' preprocessing and the oracle.",
        all.seeds));
  } else if (all.already_differ + all.set_aside == all.seeds) {
    notes.push_back(fmt::format(
        "warning: No seed was searched, and {} were set aside because a model has them wrong. "
        "Check the labels and the models' preprocessing.",
        all.set_aside));
  } else if (all.blank > 0) {
    notes.push_back(fmt::format(
        "The oracle fired only on blank images, {} in all, which have no right answer. Narrow the "
        "constraint, so that searches end on something else.",
        all.blank));
  } else if (all.unmoved == all.seeds) {
    notes.push_back(fmt::format(
        "warning: Nothing was found, but none of the {} searches could change its seed, so this "
        "says nothing of the models. {}",
        all.seeds,
        mutants_were_rejected ? "Widen the fuzzer's bound, or choose gentler mutators."
                              : "Widen the constraint, or try a generator that needs no gradient, "
                                "such as \"random\"."));
  } else {
    notes.push_back(fmt::format(
        "Nothing was found in {} seeds, with {} steps and {} passes. That is no proof that there "
        "is nothing: raise {}, or try another generator.",
        all.seeds, all.steps, all.passes, limits_to_raise(experiment)));
  }
}

void note_misleading_measures(Engine& engine, Notes& notes) {
  struct Sums {
    std::uint64_t seeds = 0;
    std::uint64_t left_out = 0;
    double covered = 0;
    double of_dead = 0;
  };
  std::map<std::pair<std::string, std::string>, Sums> by_subject;
  for (const auto& result : engine.results()) {
    for (std::size_t index = 0; index < result.coverage.size(); ++index) {
      const auto& model = result.trial.models[index];
      for (std::size_t m = 0; const auto& measure : result.trial.measuring.measures) {
        const auto& coverage = result.coverage[index][m++];
        auto& sums = by_subject[{measure.label, model->name}];
        sums.seeds += result.tally.seeds;
        sums.left_out += coverage.unscored[kSeeds] + coverage.non_finite[kSeeds];
        if (!measure.setup->profiled) continue;
        const auto dead = engine.calibrations().blank(measure.setup, model).suite->dead_items();
        sums.covered += coverage.covered[kBoth];
        sums.of_dead += std::min(static_cast<double>(dead), coverage.covered[kBoth]);
      }
    }
  }
  for (const auto& [subject, sums] : by_subject) {
    const auto& [label, model] = subject;
    if (2 * sums.left_out > sums.seeds) {
      notes.push_back(fmt::format(
          "Under {}, {}% of the seeds cover nothing in {}: they are in no bucket, or not finite.",
          label, 100 * sums.left_out / sums.seeds, model));
    }
    if (const double percent = 100 * ratio(sums.of_dead, sums.covered); percent >= 1) {
      notes.push_back(fmt::format(
          "Under {}, {:.0f}% of what is covered in {} belongs to dead neurons, which are constant "
          "on the profile, so that one input covers all their items.",
          label, percent, model));
    }
  }
}

}  // namespace

Notes caveats(const Experiment& experiment, Engine& engine) {
  Notes notes;
  const bool rejected = note_unused_mutators(experiment, engine.results(), notes);
  note_empty_search(experiment, engine.results(), rejected, notes);
  note_misleading_measures(engine, notes);
  return notes;
}

}  // namespace dxrun
