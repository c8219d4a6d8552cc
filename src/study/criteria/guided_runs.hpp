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
  bool is_weighted() const { return members.front().arm->method.generator->traits.weighs_guide; }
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
  std::size_t matches = 0;  // for a fuzzer's placebo, the member whose rate it has; otherwise 0
  Sample rates;             // those rates, by repetition; one for all in a first try
  std::vector<TrialResult> trials;
  std::vector<GuidedOutcome> outcomes;

  const Arm& arm() const { return *family->members[member].arm; }
  std::string guide() const;
  Sample sample(double GuidedOutcome::* quantity) const { return sample_over(outcomes, quantity); }
  Sample sample(double Yield::* quantity) const {
    return sample_over(trials, [=](const TrialResult& result) { return result.yield.*quantity; });
  }
  Sample broken() const { return sample(&Yield::seeds_broken); }
  Sample coverage(std::size_t of_member) const {
    return sample_over(outcomes, [=](const GuidedOutcome& one) { return one.coverage[of_member]; });
  }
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

// The tables of the study `guidance`, from the runs of both its stages.
std::vector<Table> guidance_tables(const Experiment& experiment,
                                   std::span<const GuideFamily> families,
                                   std::span<const GuidedRun> runs, const KeptMutants& kept,
                                   std::size_t suite_size);

}  // namespace dxrun
