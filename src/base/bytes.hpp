#pragma once

#include <cstring>
#include <string>
#include <type_traits>
#include <vector>

namespace dxrun {

using Bytes = std::string;

// Arrays of plain values, as one build lays them out.
template <class Plain>
  requires std::is_trivially_copyable_v<Plain>
Bytes to_bytes(const std::vector<Plain>& values) {
  return values.empty()
             ? Bytes{}
             : Bytes{reinterpret_cast<const char*>(values.data()), values.size() * sizeof(Plain)};
}

template <class Plain>
  requires std::is_trivially_copyable_v<Plain>
std::vector<Plain> from_bytes(std::string_view bytes) {
  std::vector<Plain> values(bytes.size() / sizeof(Plain));
  bytes.copy(reinterpret_cast<char*>(values.data()), values.size() * sizeof(Plain));
  return values;
}

}  // namespace dxrun
