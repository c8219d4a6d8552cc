// x is the column and y the row, and (0, 0) is the centre of the top-left pixel, as in OpenCV.
#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "data/images/resampling.hpp"
#include "search/fuzzing/mutator.hpp"

namespace dxrun {
namespace {

// Where an output pixel is read: at (xx * x + xy * y + x0, yx * x + yy * y + y0).
struct InverseMap {
  double xx, xy, x0;
  double yx, yy, y0;
};

// Bilinear, with zeros outside. `channels` may be a constant, which unrolls its loop.
Encoded warp_channels(const Encoded& image, Shape shape, const InverseMap& map, auto channels) {
  constexpr int kPlaceBits = 24;
  constexpr int kWeightBits = 10;
  constexpr int kOne = 1 << kWeightBits;
  const auto fixed = [](double value) { return std::llround(std::ldexp(value, kPlaceBits)); };
  const int height = shape.height;
  const int width = shape.width;
  const std::ptrdiff_t line = std::ptrdiff_t{width} * channels;
  const auto pitch = line + (std::ptrdiff_t{2} * channels);
  Encoded framed(pitch * (height + 2));
  for (std::ptrdiff_t y = 0; y < height; ++y)
    std::copy_n(&image[y * line], line, &framed[((y + 1) * pitch) + channels]);

  Encoded out(image.size());
  const auto xx = fixed(map.xx);
  const auto yx = fixed(map.yx);
  std::uint8_t* to = out.data();
  for (int y = 0; y < height; ++y) {
    auto from_x = fixed((map.xy * y) + map.x0 + 1 + (0.5 / kOne));
    auto from_y = fixed((map.yy * y) + map.y0 + 1 + (0.5 / kOne));
    for (int x = 0; x < width; ++x, from_x += xx, from_y += yx, to += channels) {
      const auto left = from_x >> kPlaceBits;
      const auto top = from_y >> kPlaceBits;
      if (left < 0 || left > width || top < 0 || top > height) continue;
      const auto right = static_cast<int>(from_x >> (kPlaceBits - kWeightBits)) & (kOne - 1);
      const auto down = static_cast<int>(from_y >> (kPlaceBits - kWeightBits)) & (kOne - 1);
      const std::uint8_t* at = framed.data() + (top * pitch) + (left * channels);
      for (int c = 0; c < channels; ++c, ++at) {
        const int upper = (at[0] * (kOne - right)) + (at[channels] * right);
        const int lower = (at[pitch] * (kOne - right)) + (at[pitch + channels] * right);
        to[c] = ((upper * (kOne - down)) + (lower * down) + (kOne * kOne / 2)) >> (2 * kWeightBits);
      }
    }
  }
  return out;
}

Encoded warp(const Encoded& image, Shape shape, const InverseMap& map) {
  return shape.channels == 1 ? warp_channels(image, shape, map, std::integral_constant<int, 1>{})
                             : warp_channels(image, shape, map, shape.channels);
}

Encoded rotate_image(const Encoded& image, Shape shape, double degrees, Rng /*draws*/) {
  // Rounding leaves nothing of the last bits, in which libraries differ.
  const auto rounded = [](double value) { return std::round(value * 0x1p24) * 0x1p-24; };
  const double cosine = rounded(std::cos(degrees * std::numbers::pi / 180));
  const double sine = rounded(std::sin(degrees * std::numbers::pi / 180));
  const double x = shape.width / 2.0;
  const double y = shape.height / 2.0;
  return warp(
      image, shape,
      {cosine, -sine, x - (cosine * x) + (sine * y), sine, cosine, y - (sine * x) - (cosine * y)});
}

// The four inputs of one output along an axis. All weights are 0 where it is padding.
struct CubicTaps {
  std::array<int, 4> places{};
  std::array<float, 4> weights{};
};

// The axis is resized as by OpenCV, and then cropped or padded about its centre. These taps are
// made for every mutation, so unlike those of taps() they are of a fixed length.
std::vector<CubicTaps> cubic_taps(int side, double factor) {
  const auto resized = static_cast<int>(std::lrint(side * factor));
  std::vector<CubicTaps> all(side);
  for (int out = 0; out < side; ++out) {
    const int place = out + ((resized - side) / 2);
    if (place < 0 || place >= resized) continue;
    const double centre = ((place + 0.5) / factor) - 0.5;
    for (int tap = 0; tap < 4; ++tap) {
      const int from = static_cast<int>(std::floor(centre)) - 1 + tap;
      all[out].places[tap] = std::clamp(from, 0, side - 1);
      all[out].weights[tap] = static_cast<float>(keys_cubic(std::abs(centre - from), -0.75));
    }
  }
  return all;
}

Encoded scale_image(const Encoded& image, Shape shape, double factor, Rng /*draws*/) {
  const std::ptrdiff_t channels = shape.channels;
  const auto columns = cubic_taps(shape.width, factor);
  std::vector<float> line(shape.width * channels);
  Encoded out(image.size());
  std::uint8_t* to = out.data();
  for (const auto& row : cubic_taps(shape.height, factor)) {
    std::ranges::fill(line, 0.0F);
    for (int tap = 0; tap < 4; ++tap) {
      const float weight = row.weights[tap];
      for (const auto* from = &image[row.places[tap] * line.size()]; auto& sum : line)
        sum += weight * static_cast<float>(*from++);
    }
    for (const auto& [places, weights] : columns) {
      for (std::ptrdiff_t c = 0; c < channels; ++c) {
        float sum = 0;
        for (int tap = 0; tap < 4; ++tap) sum += weights[tap] * line[(places[tap] * channels) + c];
        *to++ = saturated(sum);
      }
    }
  }
  return out;
}

}  // namespace

std::unique_ptr<Mutator> make_translate(Options& options, const Mode& /*mode*/) {
  return mutator_of(options, Mutator::Kind::kGeometric,
                    {"pixels to the right, and as many down", -3, 2, 1, {-8192, 8192}},
                    [](const Encoded& image, Shape shape, double pixels, Rng /*draws*/) {
                      return warp(image, shape, {1, 0, -pixels, 0, 1, -pixels});
                    });
}

std::unique_ptr<Mutator> make_scale(Options& options, const Mode& /*mode*/) {
  return mutator_of(options, Mutator::Kind::kGeometric,
                    {"a factor on both sides", 0.7, 1.1, 0.1, {0.01, 100}}, scale_image);
}

std::unique_ptr<Mutator> make_shear(Options& options, const Mode& /*mode*/) {
  return mutator_of(options, Mutator::Kind::kGeometric,
                    {"pixels that each row moves further left", -0.6, 0.5, 0.1, {-100, 100}},
                    [](const Encoded& image, Shape shape, double slope, Rng /*draws*/) {
                      return warp(image, shape, {1, slope, 0, 0, 1, 0});
                    });
}

std::unique_ptr<Mutator> make_rotate(Options& options, const Mode& /*mode*/) {
  return mutator_of(options, Mutator::Kind::kGeometric,
                    {"degrees anticlockwise", -50, 49, 1, {-360, 360}}, rotate_image);
}

}  // namespace dxrun
