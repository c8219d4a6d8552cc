#pragma once

#include <cstddef>

namespace dxrun {

// docs/data.md states these. They make a damaged size field an error, not an exhausted machine.
inline constexpr std::size_t kMostPixels = 250'000'000;
inline constexpr std::size_t kLongestSide = 65'535;
inline constexpr std::size_t kMostFeatures = 4'000'000;
inline constexpr std::size_t kLongestLine = 64'000'000;
inline constexpr std::size_t kLongestText = 1'000'000;
inline constexpr std::size_t kMostTextBytes = 1'000'000'000;
inline constexpr std::size_t kMostImageBytes = 1'000'000'000;
inline constexpr std::size_t kMostFiles = 20'000'000;
inline constexpr std::size_t kDeepestFolder = 32;

}  // namespace dxrun
