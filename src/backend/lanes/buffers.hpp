#pragma once

#include <memory>
#include <vector>

#include "backend/lanes/arena.hpp"

namespace dxrun::lanes {

using Buffer = std::shared_ptr<float>;

// Arrays for what is needed during part of a pass. One is free again once nothing refers to it.
// All models share them, so that the same few stay in cache.
class Buffers {
 public:
  // Its contents are left over. It is `reusable` if that is one of these and has no other owner.
  Buffer take(std::size_t floats, const Buffer& reusable = {});
  // Zeroed, and never used again.
  Buffer permanent(std::size_t floats) { return {Buffer{}, arena_.allocate(floats)}; }

  // For a kernel's own use. It lasts until the next call.
  float* workspace(std::size_t floats);

 private:
  Arena arena_;
  std::vector<std::pair<std::size_t, Buffer>> all_;  // the smallest first
  std::span<float> workspace_;
};

}  // namespace dxrun::lanes
