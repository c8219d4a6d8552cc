#pragma once

#include "input/input_space.hpp"

namespace dxrun {

// 8 bits deep: grey, grey with alpha, RGB or RGBA for 1 to 4 channels, which are innermost.
struct Image {
  Shape shape;
  std::vector<std::uint8_t> pixels;
  std::vector<std::uint8_t> low_bytes;  // of a 16-bit file as decoded; `pixels` has the high ones
};

// What a file's header says.
struct ImageHeader {
  Shape shape;          // as stored
  int orientation = 1;  // EXIF's number

  Shape upright() const;
};

// Throws an InputError for sizes beyond the limits.
void require_sane_size(std::size_t height, std::size_t width, const std::string& file);
Image turn_upright(Image image, int orientation);
// As Pillow's convert() does it: alpha is dropped, and grey is ITU-R 601 luma.
Image with_channels(Image image, int channels);

}  // namespace dxrun
