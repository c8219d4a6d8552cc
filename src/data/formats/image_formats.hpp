#pragma once

#include <string_view>

#include "base/files.hpp"
#include "data/images/image.hpp"

namespace dxrun {

// Reads the header, and checks the checksums of the chunks. With `image`, also decodes it, as
// stored. Throws an InputError.
ImageHeader read_png(std::string_view bytes, const std::string& file, Image* image);

// 8 bits deep: grey, grey with alpha, RGB or RGBA for 1 to 4 channels.
void write_png(const fs::path& path, std::span<const std::uint8_t> pixels, Shape shape);

// Reads the header, and checks that the file reaches its end marker. With `image`, also decodes
// it, as stored, to grey or RGB. Throws an InputError.
ImageHeader read_jpeg(std::string_view bytes, const std::string& file, Image* image);

// A grey or RGB image, with libjpeg's defaults.
std::string encode_jpeg(const Image& image, int quality);

// The orientation, 1 to 8, in a block of EXIF data. Where it holds none that can be read, viewers
// show the image as it is stored, and the answer is 1.
int exif_orientation(std::string_view block);

}  // namespace dxrun
