#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "search/fuzzing/mutator.hpp"

namespace dxrun {
namespace {

enum class Border : std::uint8_t { kMirrored, kRepeated };

// An image with a margin. A filter runs over it as over one long row, which vectorises, and what it
// computes between the rows is then dropped.
class Framed {
 public:
  Framed(const Encoded& image, Shape shape, int reach, Border border)
      : shape_{shape},
        reach_{reach},
        pitch_{std::ptrdiff_t{shape.width + (2 * reach)} * shape.channels} {
    const auto inside = [=](int place, int side) -> std::ptrdiff_t {
      if (border == Border::kRepeated || side == 1) return std::clamp(place, 0, side - 1);
      while (place < 0 || place >= side) place = place < 0 ? -place : (2 * (side - 1)) - place;
      return place;
    };
    const std::ptrdiff_t channels = shape.channels;
    pixels_.resize(pitch_ * (shape.height + (2 * reach)));
    std::uint8_t* to = pixels_.data();
    for (int y = -reach; y < shape.height + reach; ++y) {
      const std::uint8_t* row = &image[inside(y, shape.height) * shape.width * channels];
      const auto add_margin = [&](int first) {
        for (int x = first; x < first + reach; ++x) {
          for (std::ptrdiff_t c = 0; c < channels; ++c)
            *to++ = row[(inside(x, shape.width) * channels) + c];
        }
      };
      add_margin(-reach);
      to = std::copy_n(row, shape.width * channels, to);
      add_margin(shape.width);
    }
  }

  std::ptrdiff_t pitch() const { return pitch_; }
  // From the first pixel to the last.
  std::ptrdiff_t length() const { return ((shape_.height - 1) * pitch_) + line(); }
  const std::uint8_t* shifted(int y, int x) const {
    return pixels_.data() + ((y + reach_) * pitch_) +
           (std::ptrdiff_t{x + reach_} * shape_.channels);
  }
  Encoded cropped(const Encoded& row) const {
    Encoded image(shape_.size());
    for (std::ptrdiff_t y = 0; y < shape_.height; ++y)
      std::copy_n(&row[y * pitch_], line(), &image[y * line()]);
    return image;
  }

 private:
  std::ptrdiff_t line() const { return std::ptrdiff_t{shape_.width} * shape_.channels; }

  Shape shape_;
  int reach_;
  std::ptrdiff_t pitch_;
  Encoded pixels_;
};

// The same weights along both axes. An even count reaches one place further back than forward.
Encoded filter_separably(const Encoded& image, Shape shape, const std::vector<int>& weights) {
  const auto taps = static_cast<int>(weights.size());
  const Framed framed{image, shape, taps / 2, Border::kMirrored};
  const auto length = framed.length();
  std::vector<std::uint16_t> across(length + ((taps - 1) * framed.pitch()));
  for (int tap = 0; tap < taps; ++tap) {
    const auto weight = static_cast<std::uint16_t>(weights[tap]);
    for (const auto* from = framed.shifted(-taps / 2, tap - (taps / 2)); auto& sum : across)
      sum += weight * *from++;
  }
  std::vector<float> sums(length);  // whole, and so exact
  for (int tap = 0; tap < taps; ++tap) {
    const auto weight = static_cast<float>(weights[tap]);
    for (const auto* from = &across[tap * framed.pitch()]; auto& sum : sums)
      sum += weight * static_cast<float>(*from++);
  }
  const auto total = static_cast<float>(std::reduce(weights.begin(), weights.end()));
  Encoded row(length);
  std::ranges::transform(sums, row.begin(),
                         [=](float sum) { return saturated(sum / (total * total)); });
  return framed.cropped(row);
}

// OpenCV's kernels for these sizes.
Encoded gaussian_blur(const Encoded& image, Shape shape, double size, Rng /*draws*/) {
  static const std::array<std::vector<int>, 3> kKernels{
      {{1, 2, 1}, {1, 4, 6, 4, 1}, {2, 7, 14, 18, 14, 7, 2}}};
  return filter_separably(image, shape, kKernels.at((static_cast<int>(size) - 3) / 2));
}

// Bit by bit: the median is the largest value that at most half of the window lies below.
Encoded median_blur(const Encoded& image, Shape shape, double size, Rng /*draws*/) {
  const int reach = static_cast<int>(size) / 2;
  const auto half = static_cast<std::uint8_t>(size * size / 2);
  const Framed framed{image, shape, reach, Border::kRepeated};
  const auto length = framed.length();
  Encoded medians(length);
  Encoded counts(length);
  std::uint8_t* __restrict median = medians.data();
  std::uint8_t* __restrict below = counts.data();
  for (std::uint8_t bit = 128; bit > 0; bit /= 2) {
    for (std::ptrdiff_t i = 0; i < length; ++i) median[i] |= bit;
    std::fill_n(below, length, 0);
    for (int y = -reach; y <= reach; ++y) {
      for (int x = -reach; x <= reach; ++x) {
        const auto* from = framed.shifted(y, x);
        for (std::ptrdiff_t i = 0; i < length; ++i) below[i] += from[i] < median[i] ? 1 : 0;
      }
    }
    for (std::ptrdiff_t i = 0; i < length; ++i) median[i] ^= below[i] > half ? bit : 0;
  }
  return framed.cropped(medians);
}

// Tomasi and Manduchi 1998, with one deviation for distances in pixels and in grey levels.
class BilateralBlur {
 public:
  explicit BilateralBlur(double deviation) {
    // Rounding leaves nothing of the last bits, in which libraries differ.
    for (int distance = 0; distance < kMostDistance; ++distance) {
      const double weight = std::exp(-0.5 * distance * distance / (deviation * deviation));
      weights_.push_back(static_cast<float>(std::round(weight * 0x1p20) * 0x1p-20));
    }
  }

  Encoded operator()(const Encoded& image, Shape shape, double diameter, Rng /*draws*/) const {
    const int reach = static_cast<int>(diameter) / 2;
    const int channels = shape.channels;
    const Framed framed{image, shape, reach, Border::kMirrored};
    const auto length = framed.length();
    const auto* centre = framed.shifted(0, 0);
    std::vector<float> sums(length);
    std::vector<float> totals(length);
    for (int y = -reach; y <= reach; ++y) {
      for (int x = -reach; x <= reach; ++x) {
        if ((x * x) + (y * y) > reach * reach) continue;
        const float nearness = weights_[std::abs(x)] * weights_[std::abs(y)];
        const auto* from = framed.shifted(y, x);
        for (std::ptrdiff_t i = 0; i < length; i += channels) {
          int difference = 0;
          for (auto c = i; c < i + channels; ++c) difference += std::abs(from[c] - centre[c]);
          const float weight = nearness * weights_[std::min(difference, kMostDistance - 1)];
          totals[i] += weight;
          for (auto c = i; c < i + channels; ++c) sums[c] += weight * static_cast<float>(from[c]);
        }
      }
    }
    Encoded row(length);
    for (std::ptrdiff_t i = 0; i < length; i += channels) {
      for (auto c = i; c < i + channels; ++c) row[c] = saturated(sums[c] / totals[i]);
    }
    return framed.cropped(row);
  }

 private:
  static constexpr int kMostDistance = 4 * 256;
  std::vector<float> weights_;
};

}  // namespace

std::unique_ptr<Mutator> make_box_blur(Options& options, const Mode& /*mode*/) {
  return mutator_of(options, Mutator::Kind::kUniform,
                    {"the window's side", 3, 5, 1, {2, 99}, Parameter::Values::kWhole},
                    [](const Encoded& image, Shape shape, double size, Rng /*draws*/) {
                      return filter_separably(image, shape, std::vector(static_cast<int>(size), 1));
                    });
}

std::unique_ptr<Mutator> make_gaussian_blur(Options& options, const Mode& /*mode*/) {
  return mutator_of(options, Mutator::Kind::kUniform,
                    {"the window's side", 3, 7, 2, {3, 7}, Parameter::Values::kOdd}, gaussian_blur);
}

std::unique_ptr<Mutator> make_median_blur(Options& options, const Mode& /*mode*/) {
  return mutator_of(options, Mutator::Kind::kUniform,
                    {"the window's side", 3, 5, 2, {3, 15}, Parameter::Values::kOdd}, median_blur);
}

std::unique_ptr<Mutator> make_bilateral_blur(Options& options, const Mode& /*mode*/) {
  const BilateralBlur blur{
      options.number("deviation", 50, {0.1, 1e4}, "in pixels, and in grey levels")};
  return mutator_of(options, Mutator::Kind::kUniform,
                    {"the disc's diameter", 6, 6, 1, {2, 31}, Parameter::Values::kWhole}, blur);
}

}  // namespace dxrun
