#pragma once

#include <string_view>

namespace dxrun {

// The orientation, 1 to 8, in a block of EXIF data. Where it holds none that can be read, viewers
// show the image as it is stored, and the answer is 1.
int exif_orientation(std::string_view block);

}  // namespace dxrun
