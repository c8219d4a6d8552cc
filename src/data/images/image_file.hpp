#pragma once

#include <optional>

#include "data/images/image.hpp"

namespace dxrun {

// Both tell PNG from JPEG by content, give the image upright, and throw an InputError that names
// `file`. The first finds the damage that shows without decoding.
Shape examine_image(std::string_view bytes, const std::string& file);
// `white` is the stored value that becomes grey level 255; otherwise the high byte counts.
Image decode_image(std::string_view bytes, const std::string& file,
                   std::optional<double> white = {});

// Whether a file's extension is that of any image format, also one that cannot be read.
bool has_image_extension(const std::string& name);

}  // namespace dxrun
