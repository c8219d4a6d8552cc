#pragma once

#include <cstddef>

namespace dxrun {

// docs/data.md states these.
inline constexpr std::size_t kMostTomlBytes = 64'000'000;
inline constexpr std::size_t kDeepestToml = 64;
inline constexpr std::size_t kMostKeys = 10'000;
inline constexpr std::size_t kMostArms = 100'000;
inline constexpr std::size_t kMostVaried = 10'000;

}  // namespace dxrun
