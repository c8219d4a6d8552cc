#include "data/images/image.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "data/limits.hpp"

namespace dxrun {

Shape ImageHeader::upright() const {
  return orientation >= 5 ? Shape{shape.channels, shape.width, shape.height} : shape;
}

void require_sane_size(std::size_t height, std::size_t width, const std::string& file) {
  if (std::max(height, width) <= kLongestSide && height * width <= kMostPixels) return;
  throw InputError("{} is {}x{}, beyond the limit of {} pixels and {} a side; scale it down", file,
                   height, width, kMostPixels, kLongestSide);
}

Image turn_upright(Image image, int orientation) {
  if (orientation == 1) return image;
  const auto [channels, height, width] = image.shape;
  const bool from_right = orientation == 2 || orientation == 3 || orientation >= 7;
  const bool from_bottom =
      orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  Image turned{ImageHeader{image.shape, orientation}.upright(), Encoded(image.pixels.size())};
  auto* out = turned.pixels.data();
  for (int y = 0; y < turned.shape.height; ++y) {
    for (int x = 0; x < turned.shape.width; ++x) {
      std::size_t row = orientation >= 5 ? x : y;
      std::size_t column = orientation >= 5 ? y : x;
      if (from_bottom) row = height - 1 - row;
      if (from_right) column = width - 1 - column;
      out = std::copy_n(&image.pixels[((row * width) + column) * channels], channels, out);
    }
  }
  return turned;
}

Image with_channels(Image image, int channels) {
  const int from = image.shape.channels;
  if (from == channels) return image;
  Image result{{channels, image.shape.height, image.shape.width},
               Encoded(image.shape.area() * channels)};
  for (std::size_t i = 0; i < image.shape.area(); ++i) {
    const auto* in = &image.pixels[i * from];
    auto* out = &result.pixels[i * channels];
    if (channels >= 3) {
      for (int c = 0; c < 3; ++c) out[c] = in[from >= 3 ? c : 0];
    } else {
      // 0.299, 0.587 and 0.114 in units of 2^-16.
      out[0] =
          from < 3 ? in[0] : ((in[0] * 19595) + (in[1] * 38470) + (in[2] * 7471) + 0x8000) >> 16;
    }
    if (channels % 2 == 0) out[channels - 1] = from % 2 == 0 ? in[from - 1] : 255;
  }
  return result;
}

Image cmyk_to_rgb(Image image) {
  for (std::size_t i = 0; i < image.pixels.size(); i += 4) {
    const int white = image.pixels[i + 3];
    for (auto c = i; c < i + 3; ++c) image.pixels[c] = ((image.pixels[c] * white) + 127) / 255;
  }
  return with_channels(std::move(image), 3);
}

}  // namespace dxrun
