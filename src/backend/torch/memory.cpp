#include "backend/torch/memory.hpp"

#include <cstring>
#include <mutex>
#include <new>
#include <unordered_map>
#include <vector>

#include <c10/core/CPUAllocator.h>

namespace dxrun {
namespace {

// A block starts with its size, in a header that keeps the tensor on a cache line.
constexpr std::size_t kHeader = 64;
constexpr std::align_val_t kAlignment{kHeader};

class PoolAllocator final : public c10::Allocator {
 public:
  // Never destroyed, since LibTorch frees tensors until the process ends.
  static PoolAllocator& instance() {
    static auto* const allocator = [] {
      auto* made = new PoolAllocator;
      c10::SetCPUAllocator(made, /*priority=*/1);
      return made;
    }();
    return *allocator;
  }

  c10::DataPtr allocate(std::size_t size) override {
    void* data = size == 0 ? nullptr : take(size) + kHeader;
    return {data, data, give_back, c10::Device{c10::kCPU}};
  }
  c10::DeleterFnPtr raw_deleter() const override { return give_back; }
  void copy_data(void* to, const void* from, std::size_t size) const override {
    default_copy_data(to, from, size);
  }

  void count_users(int change) {
    const std::scoped_lock lock{mutex_};
    users_ += change;
    for (const auto& [size, blocks] : free_) {
      for (auto* block : blocks) ::operator delete(block, kAlignment);
    }
    free_.clear();
  }

 private:
  char* take(std::size_t size) {
    const std::scoped_lock lock{mutex_};
    if (auto& blocks = free_[size]; !blocks.empty()) {
      auto* block = blocks.back();
      blocks.pop_back();
      return block;
    }
    auto* block = static_cast<char*>(::operator new(size + kHeader, kAlignment));
    std::memcpy(block, &size, sizeof size);
    return block;
  }

  static void give_back(void* data) {
    if (data == nullptr) return;
    auto* block = static_cast<char*>(data) - kHeader;
    std::size_t size = 0;
    std::memcpy(&size, block, sizeof size);
    auto& pool = instance();
    const std::scoped_lock lock{pool.mutex_};
    if (pool.users_ > 0) {
      pool.free_[size].push_back(block);
    } else {
      ::operator delete(block, kAlignment);
    }
  }

  std::mutex mutex_;  // autograd has threads of its own on a GPU
  int users_ = 0;
  std::unordered_map<std::size_t, std::vector<char*>> free_;
};

}  // namespace

MemoryPool::MemoryPool() { PoolAllocator::instance().count_users(1); }
MemoryPool::~MemoryPool() { PoolAllocator::instance().count_users(-1); }

}  // namespace dxrun
