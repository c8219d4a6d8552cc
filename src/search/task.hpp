#pragma once

#include <memory>

#include "input/dataset.hpp"
#include "search/constraint.hpp"
#include "search/finding.hpp"
#include "search/generator.hpp"
#include "search/model_coverage.hpp"
#include "search/oracle.hpp"
#include "search/validity.hpp"

namespace dxrun {

// The first rows of a data set.
struct ProfileSet {
  std::string split;
  std::shared_ptr<const Dataset> data;
  std::size_t count = 0;

  bool operator==(const ProfileSet&) const = default;
};

// A criterion, and all else that its numbers depend on but the model.
struct CriterionSetup {
  std::shared_ptr<const Criterion> criterion;  // null for no guide
  NeuronChoice neurons;
  ProfileSet profile;  // has data only where the criterion is profiled

  explicit operator bool() const { return criterion != nullptr; }
  const Criterion* operator->() const { return criterion.get(); }
};

// How an arm searches.
struct Method {
  InputSpace space;
  std::shared_ptr<const Generator> generator;
  std::shared_ptr<const Constraint> constraint;
  std::shared_ptr<const Oracle> oracle;
  CriterionSetup guide;
  std::shared_ptr<const Validity> validity;  // null for none
  float penalty = 0;              // its weight in every objective, while the input is invalid
  bool valid_only = false;        // other findings are dropped
  bool keeps_raw_inputs = false;  // as the search saw them
  bool keeps_inputs = true;       // of the findings
  std::uint64_t passes_per_seed = kUnlimited;
  std::optional<float> guide_weight;  // in place of the generator's own
  bool counts_corrections = false;    // a change to the right answer is a finding
  bool counts_blanks = false;         // so is an image of one value throughout
  bool only_right_seeds = false;      // a seed that some model has wrong is set aside

  // Otherwise each observation must reach every rank, in seed order.
  bool merges_by_or() const { return counts_items_once() && generator->traits.corpus == nullptr; }
  bool counts_items_once() const {
    return guide && guide->kind == Traits::Kind::kItems && !generator->traits.counts_hits;
  }
};

// The search of one seed. Its outcome depends on nothing else.
struct Task {
  const Method* method = nullptr;
  const Dataset* data = nullptr;
  std::uint32_t seed = 0;
  std::span<const ModelCoverage> guides;  // by model, as the round began; empty without a guide
  Rng rng;
  std::uint64_t allowance = kUnlimited;  // passes
  std::size_t position = 0;              // among the trial's searches
  const Corpus* corpus = nullptr;        // as the round began
  std::optional<std::uint32_t> entry;    // of that, where the search is not of a seed itself
};

// An input as a search saw it, valid or not.
struct RawInput {
  std::uint32_t seed = 0;
  std::int32_t aim = -1;  // the element of the first layer that it was to raise, if any
  std::vector<float> input;
};

struct Outcome {
  std::uint64_t steps = 0;        // inputs that the algorithm asked the models about
  std::uint64_t passes = 0;       // one model on one input, forward or backward
  std::uint64_t evaluations = 0;  // forward passes really computed
  double seconds = 0;             // its slot's share of the passes' time, and its own
  std::vector<Finding> findings;
  std::vector<Addition> additions;
  std::vector<RawInput> raw_inputs;
  bool ended = false;
  bool kept_additions = false;  // its rank holds them, for the reduction
  bool can_fire = true;         // the oracle, on some change of its seed
  bool of_entry = false;        // of the corpus
  bool left_seed = false;       // it asked about some other input
  bool seed_is_wrong = false;   // some model's class for it is not its label
  bool set_aside = false;       // for that reason, it was not searched
  std::uint64_t queued = 0;     // mutants that joined the search's own queue
  std::uint64_t blank = 0;      // images on which the oracle fired, and which are no findings
  std::vector<MutatorFate> mutator_fates;  // by MutatorList::place_of(); it may end early
};

}  // namespace dxrun
