#include "study/gate/agreement.hpp"

#include <algorithm>

namespace dxrun {

Agreement Agreement::of(const Scores& reference, const Scores& candidate, int label, float margin) {
  const int ours = all_finite(reference) ? predicted_class(reference) : -1;
  const int theirs = all_finite(candidate) ? predicted_class(candidate) : -1;
  Agreement found{
      .reference = ours, .candidate = theirs, .label = label, .is_confident = ours != theirs};
  if (ours >= 0) found.is_flat = reference[ours] - std::ranges::min(reference) < margin;
  if (ours == theirs || ours < 0 || theirs < 0) return found;
  found.is_near_tie =
      reference[ours] - reference[theirs] < margin && candidate[theirs] - candidate[ours] < margin;
  found.is_confident = classes_differ(std::vector{reference, candidate}, margin).firm;
  return found;
}

}  // namespace dxrun
