#pragma once

#include "study/criteria/model_mutants.hpp"

namespace dxrun {

// Arms that differ only in their guide.
struct GuideFamily {
  struct Member {
    const Arm* arm;
    std::string guide;  // its name in tables
  };

  std::string name;
  std::vector<Member> members;  // no guide, then the placebo, then the guides

  static constexpr std::size_t kUnguided = 0;
  static constexpr std::size_t kPlacebo = 1;
  const GeneratorTraits& generator() const { return members.front().arm->method.generator->traits; }
  bool is_weighted() const { return generator().weighs_guide; }
};

// Those that lack one of the two controls have no members.
std::vector<GuideFamily> guide_families(const Experiment& experiment);

// What a trial's suite achieves. The suite is some of its confirmed findings, evenly spaced. All
// is NaN where the trial has too few.
struct GuidedOutcome {
  double mutation_score = kNoValue;  // on the first model, as are the next two
  double doubt = kNoValue;
  double impartiality = kNoValue;  // the entropy of its classes, over that of an even spread
  Sample coverage;                 // of the suite, by each member's criterion
};

// One guide at one weight, in all its repetitions.
struct GuidedRun {
  const GuideFamily* family = nullptr;
  std::size_t member = 0;
  double weight = kNoValue;
  bool is_test = false;     // otherwise it serves to pick a weight or a rate
  std::size_t matches = 0;  // for a placebo that keeps mutants, the member whose rate it has
  Sample rates;             // those rates, by repetition; one for all in a first try
  Sample steps;             // by repetition, where they end a trial in place of its passes
  std::vector<TrialResult> trials;
  std::vector<GuidedOutcome> outcomes;
  Sample faults;  // only of a test

  const Arm& arm() const { return *family->members[member].arm; }
  std::string guide() const;
  Sample sample(double GuidedOutcome::* quantity) const { return sample_over(outcomes, quantity); }
  Sample sample(double Yield::* quantity) const {
    return sample_over(trials, [=](const TrialResult& result) { return result.yield.*quantity; });
  }
  Sample steps_taken() const {
    return sample_over(trials, [](const TrialResult& result) { return result.tally.steps; });
  }
  Sample broken() const { return sample(&Yield::seeds_broken); }
  Sample coverage(std::size_t of_member) const {
    return sample_over(outcomes, [=](const GuidedOutcome& one) { return one.coverage[of_member]; });
  }
};

// One family's tests, at equal passes or at equal steps.
struct GuideTests {
  GuideTests(const GuideFamily& family, std::span<const GuidedRun> all, bool at_equal_steps);

  const GuidedRun* unguided = nullptr;  // null where there are no such tests
  // Each guide's run, with the placebo that it is set against. The placebo at its own best weight
  // has none.
  std::vector<std::pair<const GuidedRun*, const GuidedRun*>> guides;
};

// Collective. Searches the runs, and fills in their trials and outcomes.
struct GuidedSearch {
  StudyContext& context;
  int picking_repetitions;
  std::size_t suite_size;
  const ModelMutants& mutants;
  const KeptMutants& kept;

  void run(std::span<GuidedRun> runs) const;
};

// The table `guide_outcomes`. It appends what that adds to `guide_effects` to the sentences.
Table guide_outcomes(std::span<const GuideFamily> families, std::span<const GuidedRun> runs,
                     std::vector<std::string>& sentences);
// The tables of the study `guidance`, from the runs of all its stages.
std::vector<Table> guidance_tables(const Experiment& experiment,
                                   std::span<const GuideFamily> families,
                                   std::span<const GuidedRun> runs, const KeptMutants& kept,
                                   std::size_t suite_size);

}  // namespace dxrun
