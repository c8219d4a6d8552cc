#pragma once

#include "input/input_space.hpp"

namespace dxrun {

// 8 bits deep: grey, grey with alpha, RGB or RGBA for 1 to 4 channels, which are innermost.
struct Image {
  Shape shape;
  std::vector<std::uint8_t> pixels;
  // Just after decoding, this has the file's own values, unless those are the `pixels`.
  std::vector<std::uint16_t> stored;
};

// What a file's header says.
struct ImageHeader {
  Shape shape;          // as stored
  int orientation = 1;  // EXIF's number
  bool is_16_bits = false;

  Shape upright() const;
};

// Throws an InputError for sizes beyond the limits.
void require_sane_size(std::size_t height, std::size_t width, const std::string& file);
Image turn_upright(Image image, int orientation);
// As Pillow's convert() does it: alpha is dropped, and grey is ITU-R 601 luma.
Image with_channels(Image image, int channels);
// The four inks must be inverted, so that 255 is none.
Image cmyk_to_rgb(Image image);

}  // namespace dxrun
