#include "engine/trial.hpp"

#include "base/sha256.hpp"

namespace dxrun {

std::size_t Trial::searches() const {
  constexpr std::size_t kPicksPerSeed = 5;  // as in DeepHunter's evaluation
  const auto* rules = method.generator->traits.corpus;
  if (rules == nullptr) return seeds->size();
  // A pick takes a pass at least.
  return seeds->size() + rules->picks.value_or(budget.passes != kUnlimited
                                                   ? budget.passes
                                                   : kPicksPerSeed * seeds->size());
}

std::string Trial::seed_list() const {
  return Sha256{}.add(data->content_hash()).add(*seeds).hex().substr(0, 16);
}

}  // namespace dxrun
