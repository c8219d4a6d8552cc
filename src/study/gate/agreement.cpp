#include "study/gate/agreement.hpp"

namespace dxrun {

Agreement Agreement::of(const Scores& reference, const Scores& candidate, int label, float margin) {
  const int ours = all_finite(reference) ? predicted_class(reference) : -1;
  const int theirs = all_finite(candidate) ? predicted_class(candidate) : -1;
  if (ours == theirs || ours < 0 || theirs < 0) return {ours, theirs, label, false, ours != theirs};
  return {
      ours, theirs, label,
      reference[ours] - reference[theirs] < margin && candidate[theirs] - candidate[ours] < margin,
      classes_differ(std::vector{reference, candidate}, margin).firm};
}

}  // namespace dxrun
