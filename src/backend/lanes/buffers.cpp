#include "backend/lanes/buffers.hpp"

#include <algorithm>
#include <cstdlib>
#include <new>

#include "base/huge_pages.hpp"

namespace dxrun::lanes {

float* Buffers::allocate(std::size_t floats) {
  constexpr std::size_t kVector = 16;
  floats = (floats + kVector - 1) / kVector * kVector;
  if (floats > unused_.size()) {
    const auto bytes = ((floats * sizeof(float) / kHugePage) + 1) * kHugePage;
    auto* block = static_cast<float*>(std::aligned_alloc(kHugePage, bytes));
    if (block == nullptr) throw std::bad_alloc{};
    blocks_.emplace_back(block, std::free);
    madvise(block, bytes, MADV_HUGEPAGE);
    unused_ = {block, bytes / sizeof(float)};
  }
  const auto array = unused_.first(floats);
  unused_ = unused_.subspan(floats);
  std::ranges::fill(array, 0.0F);
  return array.data();
}

Buffer Buffers::take(std::size_t floats, const Buffer& reusable) {
  if (reusable.use_count() == 2) return reusable;
  const auto fitting =
      std::ranges::find_if(all_, [&](const auto& entry) { return entry.first >= floats; });
  const auto free = std::find_if(fitting, all_.end(),
                                 [](const auto& entry) { return entry.second.use_count() == 1; });
  if (free != all_.end()) return free->second;
  return all_.emplace(fitting, floats, Buffer{allocate(floats), [](float*) {}})->second;
}

float* Buffers::workspace(std::size_t floats) {
  if (floats > workspace_.size()) {
    const auto size = std::max(floats, 2 * workspace_.size());
    workspace_ = {allocate(size), size};
  }
  return workspace_.data();
}

}  // namespace dxrun::lanes
