#pragma once

#include <functional>
#include <map>
#include <memory>
#include <memory_resource>
#include <span>
#include <unordered_map>
#include <vector>

namespace dxrun::onednn {

// It starts on a cache line and ends on one, so kernels may run on to the end of a vector.
using Buffer = std::shared_ptr<float>;

// The memory of one evaluator, which must outlive its buffers.
class Pool {
 public:
  // `share` is the program's share_on_node(), or null for weights that do not last.
  using Share = void (*)(std::span<const std::byte>);
  explicit Pool(Share share);

  // Of the buffers of about this size, the one that was let go last, which is likeliest to be in
  // cache.
  Buffer take(std::size_t floats);
  Buffer zeros(std::size_t floats);
  // Weights as `pack` writes them, which last as long as the pool.
  const float* weights(std::size_t floats, const std::function<void(float*)>& pack);

  // The same, packed only once for all who name this source and direction.
  const float* shared_weights(const void* source, bool backward, std::size_t floats,
                              const std::function<void(float*)>& pack);

 private:
  float* permanent(std::size_t floats, std::size_t alignment);

  Share share_;
  std::pmr::monotonic_buffer_resource arena_;
  std::unordered_map<std::size_t, std::vector<float*>> free_;
  std::map<std::pair<const void*, bool>, const float*> shared_;
};

}  // namespace dxrun::onednn
