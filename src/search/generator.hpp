#pragma once

#include <algorithm>
#include <limits>

#include "config/plug_in.hpp"
#include "coverage/criterion.hpp"
#include "input/dataset.hpp"
#include "model/graph.hpp"
#include "search/constraint.hpp"
#include "search/fuzzing/corpus.hpp"
#include "search/routine.hpp"

namespace dxrun {

inline constexpr std::uint64_t kUnlimited = std::numeric_limits<std::uint64_t>::max();

class Search;

// What became of the mutants that one value of one mutator made. A later one outranks an earlier.
enum class MutatorFate : std::uint8_t { kUntried, kOutOfBound, kWithinBound };

// The mutators and values whose mutants never kept within a generator's bound.
struct UnusedMutators {
  std::vector<std::string> names;
  std::string keys;  // that set the bound
};

// What keeps a generator's findings near their seeds, where the experiment names no constraint.
enum class UsualBound : std::uint8_t {
  kDomains,  // the domain's constraint, or else as kSmall
  kSmall,    // a small change of each element
  kOwn       // the generator's own options
};

// What the rest of dxrun must know of a generator.
struct GeneratorTraits {
  // The constraint's defaults follow the mode. Only in sound mode must the oracle fire firmly.
  Mode mode = Mode::kSound;
  bool needs_classes = false;
  // False where an arm's inputs are its seeds themselves.
  bool changes_seeds = true;
  // The generator evaluates the seed itself, and goes on even if the oracle fires there.
  bool handles_seed = false;

  // The constraint to use if the experiment names none. Empty leaves the choice to usual_bound.
  std::string default_constraint;
  Value default_constraint_options;  // where the experiment has no constraint at all
  UsualBound usual_bound = UsualBound::kDomains;

  // The fewest models that one of its gradients passes through; 0 where it follows none.
  std::size_t models_per_gradient = 1;
  bool works_without_gradients = false;
  bool takes_text = false;
  // It makes no changes of its own, but takes inputs from a file.
  bool imports_inputs = false;
  // It ascends one model, and expects an oracle that needs no other.
  bool tests_one_model = false;
  // Under such an oracle a trial holds only this model. It is absent where each seed draws its own.
  std::optional<std::int64_t> sole_model;

  bool takes_guidance = false;
  // Its guidance has a weight, as Steering reads it.
  bool weighs_guide = false;
  // Each search queues the mutants that add to the guide, and counts them.
  bool has_queue = false;
  // It reads ModelCoverage::hits.
  bool counts_hits = false;
  // The criterion to use if the experiment names none, and its options if it has no guide at all.
  std::string default_guide = "nc";
  Value default_guide_options;

  // Above 0, it has the option `passes`. The default is this, or else pays for so many inputs.
  std::size_t usual_passes = 0;
  std::size_t usual_inputs = 100;

  // With a corpus, a trial searches from picked entries once it has searched its seeds.
  const CorpusRules* corpus = nullptr;
  // Its finding is the nearest that it could find, by this norm.
  std::optional<Norm> minimised_norm;
  // Retraining labels its findings by the models' majority, and not as their seeds.
  bool labels_by_vote = false;
  // The conditions of search/idle.hpp that it brings about.
  Conditions conditions;
  // What a reader of its findings must know.
  std::string caveat;

  // Whether the guide decides which mutants the search goes on from.
  bool keeps_mutants() const { return has_queue || corpus != nullptr; }
};

// What is known before the rest of an arm is read.
struct GeneratorContext {
  std::size_t models = 0;
  InputSpace space;
  OutputSpec output{OutputKind::kClasses};
};

// The rest of the arm, whose defaults have followed the generator's traits.
struct ArmContext {
  const Constraint& constraint;
  const Criterion* guide = nullptr;
  Value guide_options;                          // resolved
  Models subjects;                              // empty where there is no domain
  std::size_t input_passes = 1;                 // the cost of one input, with its twins
  std::optional<std::int64_t> passes_per_seed;  // of the budget
  bool aims_at_class = false;
  const Dataset* seeds = nullptr;  // their whole split
};

class Generator {
 public:
  virtual ~Generator() = default;

  // Searches from one seed, which has been evaluated and on which the oracle does not fire. It may
  // be destroyed at any co_await, when the budget runs out.
  virtual Routine search(Search& search) const = 0;

  virtual UnusedMutators unused_mutators(std::span<const MutatorFate> /*fates*/) const {
    return {};
  }

  void prepare(Options& options, const ArmContext& arm) {
    fit(options, arm);
    if (traits.usual_passes == 0) return;
    const auto usual = std::max(traits.usual_passes, traits.usual_inputs * arm.input_passes);
    most_passes_ = options.integer(
        "passes", arm.passes_per_seed.value_or(usual), {1, 9e18},
        "the most that it spends on one seed; by default budget.passes_per_seed, if given");
  }
  std::uint64_t most_passes() const { return most_passes_; }

  GeneratorTraits traits;  // the constructor sets them, and fit() may add to them

 private:
  // Reads the options that depend on the rest of the arm, and rejects what it cannot work with.
  virtual void fit(Options& /*options*/, const ArmContext& /*arm*/) {}

  std::uint64_t most_passes_ = kUnlimited;
};

// Reads `target`: a model's index, or nothing for one drawn anew for each seed.
inline std::optional<std::int64_t> read_target(Options& options, const GeneratorContext& context,
                                               std::optional<std::int64_t> fallback,
                                               std::string_view help) {
  const auto target =
      options.integer_or("random", "target", fallback,
                         {0, std::max(1.0, static_cast<double>(context.models)) - 1}, help);
  options.mark_idle(kWithOneModel, {"target"});
  return target;
}

// For a generator that makes its own steps, in any direction.
inline void require_free_walk(Options& options, const ArmContext& arm) {
  if (!arm.constraint.walks_freely())
    options.reject("name", R"(needs the constraint "none", "linf", "l2" or "features")");
}

const Registry<Generator, GeneratorContext>& generators();

}  // namespace dxrun
