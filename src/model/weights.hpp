#pragma once

#include <cstddef>
#include <new>
#include <vector>

namespace dxrun {

// Matrix libraries order their sums by an array's alignment, so weights that they read in place
// always start on a cache line.
template <class Element>
struct AlignedAllocator {
  using value_type = Element;
  static constexpr std::align_val_t kAlignment{64};

  Element* allocate(std::size_t count) {
    return static_cast<Element*>(::operator new(count * sizeof(Element), kAlignment));
  }
  void deallocate(Element* first, std::size_t /*count*/) { ::operator delete(first, kAlignment); }
  bool operator==(const AlignedAllocator&) const = default;
};

using Weights = std::vector<float, AlignedAllocator<float>>;

}  // namespace dxrun
