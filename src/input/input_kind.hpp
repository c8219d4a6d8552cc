#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace dxrun {

enum class InputKind : std::uint8_t { kImage, kTable, kTensor, kText };

// What differs by kind alone. Distances are in data units, times an element's scale.
struct InputTraits {
  std::string_view name;             // as the key `kind` and a result give it
  std::string_view plural;           // in messages
  std::string_view row;              // what a split's inputs are called
  std::string_view channels;         // what has a mean, a std and a rule of its own
  std::string_view split_key;        // that names a split's file
  std::string_view free_constraint;  // allows all that the input's own rules do
  float least_change = 0;            // 0 where elements may be real
  double small_change = 0;           // is assumed not to change what an input means
  float large_change = 0;            // reaches any likely value
};

// By InputKind.
inline constexpr std::array<InputTraits, 4> kInputKinds{{
    {"image", "images", "images", "channels", "images", "none", 1, 8, 255},
    {"table", "tables", "rows", "features", "table", "features", 0, 0.1, 4},
    {"tensor", "tensors", "tensors", "channels", "tensors", "features", 0, 0.1, 4},
    {"text", "texts", "texts", "words", "texts", "words"},
}};

inline const InputTraits& traits_of(InputKind kind) {
  return kInputKinds.at(static_cast<std::size_t>(kind));
}

}  // namespace dxrun
