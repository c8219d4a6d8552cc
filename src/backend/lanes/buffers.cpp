#include "backend/lanes/buffers.hpp"

#include <algorithm>

namespace dxrun::lanes {

Buffer Buffers::take(std::size_t floats, const Buffer& reusable) {
  if (reusable.use_count() == 2) return reusable;
  const auto fitting =
      std::ranges::find_if(all_, [&](const auto& entry) { return entry.first >= floats; });
  const auto free = std::find_if(fitting, all_.end(),
                                 [](const auto& entry) { return entry.second.use_count() == 1; });
  if (free != all_.end()) return free->second;
  return all_.emplace(fitting, floats, Buffer{arena_.allocate(floats), [](float*) {}})->second;
}

float* Buffers::workspace(std::size_t floats) {
  if (floats > workspace_.size()) {
    const auto size = std::max(floats, 2 * workspace_.size());
    workspace_ = {arena_.allocate(size), size};
  }
  return workspace_.data();
}

}  // namespace dxrun::lanes
