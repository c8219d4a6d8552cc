#pragma once

#include <cstddef>
#include <span>
#include <string>

#include "base/huge_pages.hpp"

namespace dxrun {

// Arrays of numbers, each behind its length, for the ranks of one build.
template <class... Array>
void put_arrays(std::string& bytes, const Array&... arrays) {
  const auto put = [&](const auto& array) {
    const std::size_t size = array.size();
    bytes.append(reinterpret_cast<const char*>(&size), sizeof(size));
    bytes.append(reinterpret_cast<const char*>(array.data()), std::span{array}.size_bytes());
  };
  (put(arrays), ...);
}

template <class... Array>
void take_arrays(std::string_view& bytes, Array&... arrays) {
  const auto take = [&](auto& array) {
    std::size_t size = 0;
    bytes.remove_prefix(bytes.copy(reinterpret_cast<char*>(&size), sizeof(size)));
    reserve_in_huge_pages(array, size);
    array.resize(size);
    bytes.remove_prefix(
        bytes.copy(reinterpret_cast<char*>(array.data()), std::span{array}.size_bytes()));
  };
  (take(arrays), ...);
}

}  // namespace dxrun
