#pragma once

#include "input/input_space.hpp"

namespace dxrun {

// Structural similarity (Wang, Bovik, Sheikh and Simoncelli 2004, Eq. 13) of 8-bit images, averaged
// over all 7x7 windows and channels, with sample variances, K1 = 0.01 and K2 = 0.03.
class SsimImage {
 public:
  SsimImage(std::span<const std::uint8_t> pixels, Shape shape);
  double similarity(const SsimImage& other) const;

 private:
  // The sum of a * b over each window.
  std::vector<float> window_sums(std::span<const float> a, std::span<const float> b) const;

  Shape shape_;
  std::size_t side_;  // of the window: 7, or less in a smaller image
  std::vector<float> pixels_;
  std::vector<float> sums_;
  std::vector<float> squares_;
};

}  // namespace dxrun
