#include "engine/tally.hpp"

#include <algorithm>

namespace dxrun {

void Tally::merge_fates(std::span<const MutatorFate> fates) {
  mutator_fates.resize(std::max(mutator_fates.size(), fates.size()));
  for (std::size_t i = 0; i < fates.size(); ++i)
    mutator_fates[i] = std::max(mutator_fates[i], fates[i]);
}

void Tally::add(const Outcome& outcome) {
  ++(outcome.of_entry ? picks : seeds);
  if (!outcome.of_entry && !outcome.left_seed) ++unmoved;
  if (outcome.of_entry && outcome.left_seed) unmoved = 0;
  if (!outcome.can_fire && outcome.findings.empty())
    ++(outcome.set_aside ? set_aside : of_chosen_class);
  blank += outcome.blank;
  queued += outcome.queued;
  merge_fates(outcome.mutator_fates);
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
