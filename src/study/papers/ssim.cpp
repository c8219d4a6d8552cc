#include "study/papers/ssim.hpp"

#include <algorithm>

namespace dxrun {

SsimImage::SsimImage(std::span<const std::uint8_t> pixels, Shape shape)
    : shape_{shape},
      side_{static_cast<std::size_t>(std::min({7, shape.height, shape.width}))},
      pixels_{pixels.begin(), pixels.end()},
      sums_{window_sums(pixels_, std::vector<float>(pixels.size(), 1))},
      squares_{window_sums(pixels_, pixels_)} {}

// These sums of integers stay below 2^24, so they are exact.
std::vector<float> SsimImage::window_sums(std::span<const float> a,
                                          std::span<const float> b) const {
  const std::size_t channels = shape_.channels;
  const std::size_t line = shape_.width * channels;
  const std::size_t across = (shape_.width - side_ + 1) * channels;
  const std::size_t down = shape_.height - side_ + 1;
  std::vector<float> columns(down * line);
  for (std::size_t k = 0; k < side_; ++k) {
    for (std::size_t i = 0; i < columns.size(); ++i)
      columns[i] += a[i + (k * line)] * b[i + (k * line)];
  }
  std::vector<float> sums(down * across);
  for (std::size_t y = 0; y < down; ++y) {
    for (std::size_t k = 0; k < side_; ++k) {
      for (std::size_t x = 0; x < across; ++x)
        sums[(y * across) + x] += columns[(y * line) + (k * channels) + x];
    }
  }
  return sums;
}

double SsimImage::similarity(const SsimImage& other) const {
  constexpr double kC1 = (0.01 * InputSpace::kHigh) * (0.01 * InputSpace::kHigh);
  constexpr double kC2 = (0.03 * InputSpace::kHigh) * (0.03 * InputSpace::kHigh);
  const auto count = static_cast<double>(side_ * side_);
  const double per_value = 1 / count;
  const double per_freedom = 1 / std::max(count - 1, 1.0);
  const auto products = window_sums(pixels_, other.pixels_);
  double total = 0;
  for (std::size_t i = 0; i < products.size(); ++i) {
    const double a = sums_[i] * per_value;
    const double b = other.sums_[i] * per_value;
    const double covariance = (products[i] - (count * a * b)) * per_freedom;
    const double variances =
        (squares_[i] + other.squares_[i] - (count * ((a * a) + (b * b)))) * per_freedom;
    total += ((2 * a * b) + kC1) * ((2 * covariance) + kC2) /
             (((a * a) + (b * b) + kC1) * (variances + kC2));
  }
  return total / static_cast<double>(products.size());
}

}  // namespace dxrun
