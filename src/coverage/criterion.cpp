#include "coverage/criterion.hpp"

namespace dxrun {

std::size_t pick_item(const Bitmap& covered, Rng& rng) {
  const auto left = covered.size() - covered.count();
  return left == 0 ? rng.below(covered.size()) : covered.nth_clear(rng.below(left));
}

}  // namespace dxrun
