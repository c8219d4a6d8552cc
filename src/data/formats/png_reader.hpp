#pragma once

#include "data/images/image.hpp"

namespace dxrun {

// Reads the header, and checks the checksums of the chunks. With `image`, also decodes it, as
// stored. Throws an InputError.
ImageHeader read_png(std::string_view bytes, const std::string& file, Image* image);

}  // namespace dxrun
