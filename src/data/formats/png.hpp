#pragma once

#include "base/files.hpp"
#include "data/images/image.hpp"

namespace dxrun {

// Reads the header, and checks the checksums of the chunks. With `image`, also decodes it, as
// stored. Throws an InputError.
ImageHeader read_png(std::string_view bytes, const std::string& file, Image* image);

// 8 bits deep: grey, grey with alpha, RGB or RGBA for 1 to 4 channels.
void write_png(const fs::path& path, std::span<const std::uint8_t> pixels, Shape shape);

}  // namespace dxrun
