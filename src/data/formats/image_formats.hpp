#pragma once

#include <string_view>

#include "base/files.hpp"
#include "data/images/image.hpp"

namespace dxrun {

// Each reads the header, and finds the damage that shows without decoding. With `image`, it also
// decodes the first picture, as stored. All throw an InputError.
ImageHeader read_bmp(std::string_view bytes, const std::string& file, Image* image);
ImageHeader read_jpeg(std::string_view bytes, const std::string& file, Image* image);
ImageHeader read_png(std::string_view bytes, const std::string& file, Image* image);
// Netpbm's formats are PBM, PGM and PPM.
ImageHeader read_netpbm(std::string_view bytes, const std::string& file, Image* image);
ImageHeader read_tiff(std::string_view bytes, const std::string& file, Image* image);
ImageHeader read_webp(std::string_view bytes, const std::string& file, Image* image);

// 8 bits deep: grey, grey with alpha, RGB or RGBA for 1 to 4 channels.
void write_png(const fs::path& path, std::span<const std::uint8_t> pixels, Shape shape);

// A grey or RGB image, with libjpeg's defaults.
std::string encode_jpeg(const Image& image, int quality);

// The orientation, 1 to 8, in a block of EXIF data or, failing that, in an XMP packet. Where
// neither holds one, viewers show the image as it is stored, and the answer is 1.
int orientation_in(std::string_view exif, std::string_view xmp);

}  // namespace dxrun
