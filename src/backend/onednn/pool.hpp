#pragma once

#include <memory>
#include <memory_resource>
#include <unordered_map>
#include <vector>

namespace dxrun::onednn {

// It starts on a cache line and ends on one, so kernels may run on to the end of a vector.
using Buffer = std::shared_ptr<float>;

// The memory of one evaluator, which must outlive its buffers.
class Pool {
 public:
  Pool();

  // Of the buffers of this size, the one that was let go last, which is likeliest to be in cache.
  Buffer take(std::size_t floats);
  Buffer zeros(std::size_t floats);
  // For weights. It is never given back.
  float* permanent(std::size_t floats);

 private:
  std::pmr::monotonic_buffer_resource arena_;
  std::unordered_map<std::size_t, std::vector<float*>> free_;
};

}  // namespace dxrun::onednn
