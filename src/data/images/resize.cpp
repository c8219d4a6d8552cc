#include "data/images/resize.hpp"

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "base/ranges.hpp"

namespace dxrun {
namespace {

// Weights are fixed-point, so that every machine gets the same pixels. 22 bits are Pillow's.
constexpr int kFractionBits = 22;

std::int32_t to_fixed_point(double weight) { return std::lround(weight * (1 << kFractionBits)); }

// Resamples the middle axis of [outer][from][inner].
Encoded resample(const Encoded& in, std::size_t outer, int from, int to, std::size_t inner,
                 Filter filter) {
  std::vector<std::pair<std::size_t, std::vector<std::int32_t>>> all;
  for (const auto& [first, weights] : taps(from, to, {filter}))
    all.emplace_back(first, to_vector(weights, to_fixed_point));
  Encoded out(outer * to * inner);
  std::vector<std::int32_t> sums(inner);
  auto* next = out.data();
  for (std::size_t block = 0; block < outer; ++block) {
    for (const auto& [first, weights] : all) {
      std::ranges::fill(sums, 1 << (kFractionBits - 1));
      const auto* source = &in[((block * from) + first) * inner];
      for (const auto weight : weights) {
        for (std::size_t i = 0; i < inner; ++i) sums[i] += weight * source[i];
        source += inner;
      }
      for (const auto sum : sums) *next++ = std::clamp(sum >> kFractionBits, 0, 255);
    }
  }
  return out;
}

template <class Change>
void change_by_alpha(Image& image, Change change) {
  const std::size_t last = image.shape.channels - 1;
  for (std::size_t i = 0; i < image.pixels.size(); i += last + 1) {
    for (auto c = i; c < i + last; ++c)
      image.pixels[c] = change(image.pixels[c], image.pixels[i + last]);
  }
}

// Halves go to the even number, as in torchvision's CenterCrop.
std::size_t margin(int whole, int part) {
  return static_cast<std::size_t>(std::nearbyint((whole - part) / 2.0));
}

// As Pillow's Image.resize(), which widens the filter when it shrinks an image.
Image resize(Image image, int height, int width, Filter filter) {
  const auto from = image.shape;
  if (from.height == height && from.width == width) return image;
  // Colours are weighted by their alpha, so that hidden ones do not bleed.
  const bool weighted = from.channels % 2 == 0 && filter != Filter::kNearest;
  if (weighted)
    change_by_alpha(image, [](int colour, int alpha) { return ((colour * alpha) + 127) / 255; });
  if (from.width != width) {
    image.pixels = resample(image.pixels, from.height, from.width, width, from.channels, filter);
  }
  if (from.height != height) {
    image.pixels = resample(image.pixels, 1, from.height, height,
                            static_cast<std::size_t>(width) * from.channels, filter);
  }
  image.shape = {from.channels, height, width};
  if (weighted) {
    change_by_alpha(image, [](int colour, int alpha) {
      return alpha == 0 ? colour : std::min(255 * colour / alpha, 255);
    });
  }
  return image;
}

}  // namespace

Shape Fit::resized(Shape source, const std::string& file) const {
  std::size_t height = stretch ? target.height : source.height;
  std::size_t width = stretch ? target.width : source.width;
  if (shorter_side > 0) {
    const auto shorter = std::min(height, width);
    height = height * shorter_side / shorter;
    width = width * shorter_side / shorter;
    require_sane_size(height, width, file + ", once resized,");
  }
  const Shape shape{target.channels, static_cast<int>(height), static_cast<int>(width)};
  if (crop ? shape.height >= target.height && shape.width >= target.width : shape == target)
    return shape;
  throw InputError(
      "{} is {}x{}{}, but the input is {}x{}; in [input], set resize = \"stretch\", or resize = {} "
      "for the shorter side with crop = \"centre\"",
      file, height, width, shorter_side > 0 ? " once resized" : "", target.height, target.width,
      std::max(target.height, target.width));
}

Encoded Fit::apply(Image image, const std::string& file) const {
  const auto shape = resized(image.shape, file);
  image =
      resize(with_channels(std::move(image), target.channels), shape.height, shape.width, filter);
  if (shape == target) return std::move(image.pixels);
  const auto top = margin(shape.height, target.height);
  const auto left = margin(shape.width, target.width);
  Encoded cropped(target.size());
  const std::size_t length = target.width * target.channels;
  for (int row = 0; row < target.height; ++row) {
    std::copy_n(&image.pixels[(((top + row) * shape.width) + left) * target.channels], length,
                &cropped[row * length]);
  }
  return cropped;
}

}  // namespace dxrun
