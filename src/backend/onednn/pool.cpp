#include "backend/onednn/pool.hpp"

#include <algorithm>

#include <sys/mman.h>

#include "backend/onednn/shared_weights.hpp"
#include "model/weights.hpp"

namespace dxrun::onednn {
namespace {

constexpr std::size_t kCacheLine = 64;
constexpr std::size_t kHugePage = 1 << 21;

// A pass runs through far more memory than the TLB covers in small pages.
class HugePages final : public std::pmr::memory_resource {
  void* do_allocate(std::size_t bytes, std::size_t /*alignment*/) override {
    void* block = ::operator new(bytes, std::align_val_t{kHugePage});
    madvise(block, bytes, MADV_HUGEPAGE);  // only a hint, which the system may refuse
    return block;
  }
  void do_deallocate(void* block, std::size_t /*bytes*/, std::size_t /*alignment*/) override {
    ::operator delete(block, std::align_val_t{kHugePage});
  }
  bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }
};

std::pmr::memory_resource* huge_pages() {
  static auto* const resource = new HugePages;  // pools may live until the process ends
  return resource;
}

}  // namespace

Pool::Pool(bool shares_weights)
    : shares_weights_{shares_weights}, arena_{kHugePage, huge_pages()} {}

float* Pool::permanent(std::size_t floats) {
  const auto lines = (floats * sizeof(float) / kCacheLine) + 1;
  return static_cast<float*>(arena_.allocate(lines * kCacheLine, kCacheLine));
}

const float* Pool::weights(std::size_t floats, const std::function<void(float*)>& pack) {
  constexpr std::size_t kFewestShared = 1 << 16;
  if (shares_weights_ && floats >= kFewestShared) {
    Weights packed(floats + (kCacheLine / sizeof(float)));
    pack(packed.data());
    const std::string_view bytes{reinterpret_cast<const char*>(packed.data()),
                                 packed.size() * sizeof(float)};
    if (auto mapping = map_from_cache(bytes))
      return static_cast<const float*>(mappings_.emplace_back(std::move(mapping)).get());
    shares_weights_ = false;
  }
  float* own = permanent(floats);
  pack(own);
  return own;
}

Buffer Pool::take(std::size_t floats) {
  auto& spare = free_[floats];
  if (spare.empty()) spare.push_back(permanent(floats));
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
