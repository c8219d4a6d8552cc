#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace dxrun {

// docs/results.md describes the format.
inline constexpr std::int64_t kFormatVersion = 2;

// By Feature::Change.
inline constexpr std::array kChanges{"free", "increase", "frozen"};

// The columns that may change from run to run, which the digest leaves out.
inline bool is_timing(std::string_view column) {
  return column.find("seconds") != std::string_view::npos;
}

}  // namespace dxrun
