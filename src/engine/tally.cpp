#include "engine/tally.hpp"

namespace dxrun {

void Tally::add(const Outcome& outcome) {
  ++(outcome.of_entry ? picks : seeds);
  if (!outcome.of_entry && !outcome.left_seed) ++unmoved;
  if (outcome.of_entry && outcome.left_seed) unmoved = 0;
  if (!outcome.can_fire && outcome.findings.empty()) ++of_chosen_class;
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
    if (outcome.seed_is_wrong) ++already_wrong;
    if (finding.confirmed) ++confirmed;
    if (finding.confirmed && finding.resembles_data()) ++valid;
    l1 += finding.l1;
  }
}

}  // namespace dxrun
