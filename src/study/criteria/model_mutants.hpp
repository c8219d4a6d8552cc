#pragma once

#include <map>

#include "study/criteria/controls.hpp"
#include "study/criteria/mutation_operators.hpp"

namespace dxrun {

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
  // A mutant's class for each input.
  std::vector<int> classes(const Backend& backend, const Model& model, MutantRecipe recipe,
                           const Dataset& inputs, JobInput& job) const;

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
