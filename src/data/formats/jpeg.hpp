#pragma once

#include "data/images/image.hpp"

namespace dxrun {

// Reads the header, and checks that the file reaches its end marker. With `image`, also decodes
// it, as stored, to grey or RGB. Throws an InputError.
ImageHeader read_jpeg(std::string_view bytes, const std::string& file, Image* image);

// A grey or RGB image, with libjpeg's defaults.
std::string encode_jpeg(const Image& image, int quality);

}  // namespace dxrun
