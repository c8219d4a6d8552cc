#pragma once

#include <cstdint>
#include <vector>

namespace dxrun {

enum class Filter : std::uint8_t { kNearest, kBilinear, kBicubic, kLanczos };

// The defaults are Pillow's.
struct Kernel {
  Filter filter = Filter::kBilinear;
  double a = -0.5;           // of keys_cubic()
  bool repeat_ends = false;  // otherwise the cells beyond an axis' ends are left out
};

// One cell of a resampled axis is a weighted sum of neighbouring cells. The weights sum to 1.
struct Taps {
  std::size_t first = 0;
  std::vector<double> weights;
};

// The weight at a distance of x >= 0 cells: Keys 1981, Eq. 4.
inline double keys_cubic(double x, double a) {
  if (x < 1) return ((((a + 2) * x) - (a + 3)) * x * x) + 1;
  return x < 2 ? a * (((((x - 5) * x) + 8) * x) - 4) : 0;
}

// The taps of each of `to` cells that span an axis of `from`, as in Pillow. The kernel widens as
// the axis shrinks, so that it does not alias.
std::vector<Taps> taps(std::int64_t from, std::int64_t to, Kernel kernel);
// The taps of one place, where cell i spans [i, i + 1), with the kernel `spread` times as wide.
Taps taps_at(double centre, double spread, std::int64_t from, Kernel kernel);

}  // namespace dxrun
