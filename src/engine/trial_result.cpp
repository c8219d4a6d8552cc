#include "engine/trial_result.hpp"

#include <algorithm>

namespace dxrun {

double TrialResult::already_wrong() const {
  const bool known = trial.data->labelled() && trial.models.front()->graph.output().has_classes();
  return known ? tally.already_wrong : kNoValue;
}

Score TrialResult::guided_in_all() const {
  Score sum;
  for (const auto& score : guided) sum = {sum.covered + score.covered, sum.total + score.total};
  return sum;
}

bool TrialResult::guide_reached(double share) const {
  return std::ranges::none_of(guided, [&](const Score& score) { return score.share() < share; });
}

}  // namespace dxrun
