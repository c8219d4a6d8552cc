#pragma once

#include <array>
#include <numbers>

// Winograd's F(4x4, 3x3), Y = A' [(G g G') * (B' d B)] A, takes 36 multiply-adds for a tile in
// place of 144 (Lavin and Gray 2016). winograd-inl.hpp has the transforms of the data.
namespace dxrun {

inline constexpr int kTileSide = 4;
inline constexpr int kTileArea = kTileSide * kTileSide;
inline constexpr int kPatchSide = kTileSide + 2;
inline constexpr int kPatchArea = kPatchSide * kPatchSide;

// The interpolation points are 0, infinity, and these with either sign. A reciprocal pair near 1
// has less rounding error than the usual 1 and 2 (Alam et al. 2022).
inline constexpr double kOuterPoint = std::numbers::sqrt2;
inline constexpr double kInnerPoint = 1 / kOuterPoint;

// G g: the polynomial g at each point, over the product of that point's distances to the others.
// The inner points also take a factor over from A', which saves a multiplication there.
inline std::array<double, kPatchSide> evaluate_filter(double g0, double g1, double g2) {
  const auto at = [&](double p) {
    return (g0 + (p * g1) + (p * p * g2)) / (2 * ((p * p * p * p) - 1));
  };
  return {g0,
          kInnerPoint * at(kInnerPoint),
          kInnerPoint * at(-kInnerPoint),
          at(kOuterPoint),
          at(-kOuterPoint),
          g2};
}

// G g G', row by row.
inline std::array<float, kPatchArea> transform_filter(const std::array<float, 9>& g) {
  const std::array rows{evaluate_filter(g[0], g[1], g[2]), evaluate_filter(g[3], g[4], g[5]),
                        evaluate_filter(g[6], g[7], g[8])};
  std::array<float, kPatchArea> points{};
  for (std::size_t x = 0; x < kPatchSide; ++x) {
    const auto column = evaluate_filter(rows[0][x], rows[1][x], rows[2][x]);
    for (std::size_t y = 0; y < kPatchSide; ++y)
      points[(y * kPatchSide) + x] = static_cast<float>(column[y]);
  }
  return points;
}

}  // namespace dxrun
