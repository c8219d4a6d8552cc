#include "engine/trial.hpp"

#include <algorithm>

#include "base/sha256.hpp"

namespace dxrun {

std::string Trial::seed_list() const {
  return Sha256{}.add(data->content_hash()).add(*seeds).hex().substr(0, 16);
}

Score TrialResult::guided_in_all() const {
  Score sum;
  for (const auto& score : guided) sum = {sum.covered + score.covered, sum.total + score.total};
  return sum;
}

bool TrialResult::guide_reached(double share) const {
  return std::ranges::none_of(guided, [&](const Score& score) { return score.share() < share; });
}

void Tally::add(const Outcome& outcome) {
  ++seeds;
  steps += outcome.steps;
  passes += outcome.passes;
  seconds += outcome.seconds;
  for (const auto& finding : outcome.findings) {
    if (finding.non_finite()) ++non_finite;
    if (finding.step == 0) {
      ++already_differ;
      continue;
    }
    if (found++ == 0) {
      steps_to_first = steps;
      seconds_to_first = seconds;
    }
    if (finding.confirmed) ++confirmed;
    if (finding.confirmed && finding.resembles_data()) ++valid;
    l1 += finding.l1;
  }
}

}  // namespace dxrun
