#pragma once

#include <algorithm>

#include "config/plug_in.hpp"
#include "coverage/criterion.hpp"
#include "input/input_space.hpp"
#include "model/graph.hpp"
#include "search/constraint.hpp"
#include "search/fuzzing/corpus.hpp"
#include "search/idle.hpp"
#include "search/mode.hpp"
#include "search/oracle.hpp"
#include "search/routine.hpp"

namespace dxrun {

class Search;

class Generator {
 public:
  virtual ~Generator() = default;

  // Searches from one seed. It may be destroyed at any co_await, when the budget runs out.
  virtual Routine search(Search& search) const = 0;
  // What the constraint's defaults follow.
  virtual Mode mode() const { return Mode::kSound; }
  // False where an arm's inputs are its seeds themselves.
  virtual bool changes_seeds() const { return true; }
  // Whether the domain's constraint applies where the experiment names none.
  virtual bool constrained_by_default() const { return true; }
  // One that it takes in place of both, where the experiment names none.
  virtual std::string default_constraint() const { return ""; }
  // Why it cannot work under that constraint and oracle; empty if it can.
  virtual std::string obstacle(const Constraint& /*constraint*/, const Oracle& /*oracle*/) const {
    return "";
  }
  // The fewest models that one of its gradients passes through; 0 where it follows none.
  virtual std::size_t models_per_gradient(const Constraint& /*constraint*/) const { return 1; }
  // Whether it searches well enough where no model has a gradient.
  virtual bool does_without_gradients() const { return false; }
  // Those of search/idle.hpp that it brings about.
  virtual Conditions conditions(const Constraint& /*constraint*/) const { return {}; }
  // What a reader of its findings must know; empty if nothing.
  virtual std::string caveat() const { return ""; }
  virtual bool takes_guidance() const { return false; }
  // Whether its guidance has a weight, as Steering reads it.
  virtual bool weighs_guide() const { return false; }
  // The criterion that guides where the experiment names none.
  virtual std::string default_guide() const { return "nc"; }
  // That criterion's options, as TOML, where the experiment has no guide at
  // all.
  virtual std::string default_guide_options() const { return ""; }
  // Where a trial's seeds share a corpus. It then has searches from picked entries, after its
  // seeds'.
  virtual const CorpusRules* corpus() const { return nullptr; }
  // Where its finding is the nearest that it could find.
  virtual std::optional<Norm> minimised_norm() const { return std::nullopt; }
  // Whether retraining labels its findings by the models' majority, and not as their seeds.
  virtual bool labels_by_vote() const { return false; }
  // Whether it needs ModelCoverage::hits.
  virtual bool counts_hits() const { return false; }
  // Whether it ascends one model and expects an oracle that needs no other. Under such an oracle,
  // a trial holds only the sole model, unless that differs from seed to seed.
  virtual bool tests_one_model() const { return false; }
  virtual std::optional<std::int64_t> sole_model() const { return std::nullopt; }
};

struct GeneratorContext {
  std::size_t models = 0;
  bool probabilities = true;  // every model ends in a softmax
  const Criterion* guide = nullptr;
  Value guide_options;  // resolved
  InputSpace space;
  bool regression = false;
  Models subjects;               // empty where they are not known yet
  std::size_t input_passes = 1;  // what it costs to ask about one input, with its twins
  std::optional<std::int64_t> passes_per_seed;  // of the budget
  bool aims_at_class = false;                   // the oracle has chosen one
};

// Reads `passes`. Without a budget for each seed, the default pays for 100 inputs at least.
inline std::uint64_t read_passes(Options& options, const GeneratorContext& context,
                                 std::size_t usual) {
  const auto fallback =
      context.passes_per_seed.value_or(std::max(usual, 100 * context.input_passes));
  return options.integer(
      "passes", fallback, {1, 9e18},
      "the most that it spends on one seed; by default budget.passes_per_seed, if given");
}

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

const Registry<Generator, GeneratorContext>& generators();

}  // namespace dxrun
