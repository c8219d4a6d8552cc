#pragma once

#include <memory>
#include <span>
#include <vector>

namespace dxrun::lanes {

using Buffer = std::shared_ptr<float>;

// Arrays for what is needed during part of a pass. One is free again once nothing refers to it.
// All models share them, so that the same few stay in cache.
class Buffers {
 public:
  // Its contents are left over. It is `reusable` if that is one of these and has no other owner.
  Buffer take(std::size_t floats, const Buffer& reusable = {});
  // Zeroed, and never used again.
  Buffer permanent(std::size_t floats) { return {Buffer{}, allocate(floats)}; }

  // For a kernel's own use. It lasts until the next call.
  float* workspace(std::size_t floats);

 private:
  // Gives a zeroed array, aligned for the widest vector, that lives as long as this object. It lies
  // in huge pages where the system allows: a pass sweeps megabytes, more than the TLB maps
  // otherwise.
  float* allocate(std::size_t floats);

  std::vector<std::unique_ptr<float, void (*)(void*)>> blocks_;
  std::span<float> unused_;                          // the rest of the last block
  std::vector<std::pair<std::size_t, Buffer>> all_;  // the smallest first
  std::span<float> workspace_;
};

}  // namespace dxrun::lanes
