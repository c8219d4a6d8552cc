#include "backend/onednn/pool.hpp"

#include <algorithm>
#include <bit>

#include <unistd.h>

#include "base/huge_pages.hpp"
#include "base/node_memory.hpp"

namespace dxrun::onednn {
namespace {

constexpr std::size_t kCacheLine = 64;

class Pages final : public std::pmr::memory_resource {
  void* do_allocate(std::size_t bytes, std::size_t /*alignment*/) override {
    return allocate_pages(bytes);
  }
  void do_deallocate(void* block, std::size_t bytes, std::size_t /*alignment*/) override {
    free_pages(block, bytes);
  }
  bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }
};

std::pmr::memory_resource* pages() {
  static auto* const resource = new Pages;  // pools may live until the process ends
  return resource;
}

}  // namespace

Pool::Pool(Share share) : share_{share}, arena_{2 * kHugePage, pages()} {}

float* Pool::permanent(std::size_t floats, std::size_t alignment) {
  const auto lines = (floats * sizeof(float) / kCacheLine) + 1;
  return static_cast<float*>(arena_.allocate(lines * kCacheLine, alignment));
}

const float* Pool::weights(std::size_t floats, const std::function<void(float*)>& pack) {
  float* own = permanent(floats, sysconf(_SC_PAGESIZE));
  pack(own);
  if (share_ != nullptr) share_(std::as_bytes(std::span{own, floats}));
  return own;
}

const float* Pool::shared_weights(const void* source, bool backward, std::size_t floats,
                                  const std::function<void(float*)>& pack) {
  auto& packed = shared_[{source, backward}];
  if (packed == nullptr) packed = weights(floats, pack);
  return packed;
}

Buffer Pool::take(std::size_t floats) {
  // Graphs that share weights are those for texts, whose every length would have its own buffers.
  if (!shared_.empty()) floats = std::bit_ceil(floats);
  auto& spare = free_[floats];
  if (spare.empty()) spare.push_back(permanent(floats, kCacheLine));
  auto* buffer = spare.back();
  spare.pop_back();
  return {buffer, [&spare](float* freed) { spare.push_back(freed); }};
}

Buffer Pool::zeros(std::size_t floats) {
  auto buffer = take(floats);
  std::fill_n(buffer.get(), floats, 0.0F);
  return buffer;
}

}  // namespace dxrun::onednn
