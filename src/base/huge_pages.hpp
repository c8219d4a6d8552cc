#pragma once

#include <cstddef>
#include <cstdint>

#include <sys/mman.h>

namespace dxrun {

inline constexpr std::size_t kHugePage = std::size_t{2} << 20;

// For an array that is about to be filled. Faulting in small pages takes longer than the filling.
template <class Array>
void reserve_in_huge_pages(Array& array, std::size_t size) {
  array.reserve(size);
  const auto bytes = size * sizeof(array[0]);
  if (bytes < 2 * kHugePage) return;
  const auto skipped = -reinterpret_cast<std::uintptr_t>(array.data()) % kHugePage;
  madvise(reinterpret_cast<char*>(array.data()) + skipped,
          (bytes - skipped) / kHugePage * kHugePage, MADV_HUGEPAGE);
}

}  // namespace dxrun
