#include "backend/lanes/arena.hpp"

#include <algorithm>
#include <new>

#include "base/huge_pages.hpp"

namespace dxrun::lanes {

float* Arena::allocate(std::size_t floats) {
  constexpr std::size_t kVector = 16;
  floats = (floats + kVector - 1) / kVector * kVector;
  if (floats > free_.size()) {
    const auto bytes = ((floats * sizeof(float) / kHugePage) + 1) * kHugePage;
    auto* block = static_cast<float*>(std::aligned_alloc(kHugePage, bytes));
    if (block == nullptr) throw std::bad_alloc{};
    blocks_.emplace_back(block, std::free);
    madvise(block, bytes, MADV_HUGEPAGE);
    free_ = {block, bytes / sizeof(float)};
  }
  const auto array = free_.first(floats);
  free_ = free_.subspan(floats);
  std::ranges::fill(array, 0.0F);
  return array.data();
}

}  // namespace dxrun::lanes
