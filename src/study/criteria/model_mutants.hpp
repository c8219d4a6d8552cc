#pragma once

#include <array>
#include <map>

#include "base/rng.hpp"
#include "model/graph.hpp"
#include "study/criteria/controls.hpp"

namespace dxrun {

// DeepMutation's changes to trained weights (Ma et al. 2018). A neuron is a dense unit or a filter.
enum class MutationOperator : std::uint8_t {
  kGaussianFuzzing,
  kWeightShuffling,
  kNeuronBlocking,
  kActivationInverse,
  kNeuronSwitch
};
// The paper's short names, in that order.
inline constexpr std::array kMutationOperators{"gf", "ws", "neb", "nai", "ns"};

// Changes that share of the weights, or else of the neurons, and at least one.
Graph mutated(Graph graph, MutationOperator change, double share, Rng rng);

// All that it takes to make a mutant again, with the study's share.
struct MutantRecipe {
  MutationOperator change;
  std::uint32_t key;
};

// The mutants that are close enough to their original to be worth killing.
struct KeptMutants {
  std::map<const Model*, std::vector<MutantRecipe>> of;
  Table table;       // of all that were drawn
  std::string note;  // how many were dropped
};

// Reads [study.mutants], and makes and runs them.
class ModelMutants {
 public:
  explicit ModelMutants(Options& options);

  void prepare(Experiment& experiment, Options& study) const;
  // Collective.
  KeptMutants draw(StudyContext& context, const Models& models) const;
  std::size_t count() const { return count_ * kMutationOperators.size(); }
  std::size_t inputs_to_choose() const { return inputs_; }
  // A mutant's class for each input. With a null recipe, it is the model's own.
  std::vector<int> classes(const ModelInputs& shown, const MutantRecipe* recipe) const;

 private:
  std::string split_of(const Experiment& experiment) const;

  std::size_t count_;
  double share_;
  double least_accuracy_;
  std::string split_;
  std::size_t inputs_;
};

// The (mutant, class) pairs that one input kills, numbered. It kills the original's class in each
// mutant that answers otherwise. `mutants` is [mutant][input].
std::vector<std::size_t> pairs_killed(std::size_t input, int original, std::size_t classes,
                                      std::span<const std::vector<int>> mutants);

}  // namespace dxrun
