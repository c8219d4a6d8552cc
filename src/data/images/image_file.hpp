#pragma once

#include <optional>

#include "data/images/image.hpp"

namespace dxrun {

inline constexpr std::string_view kImageFormats = "PNG, JPEG, BMP, PPM, PGM, TIFF or WebP";

// Both tell the format by content, give the image upright, and throw an InputError that names
// `file`. The first finds the damage that shows without decoding.
Shape examine_image(std::string_view bytes, const std::string& file);
// `white` is the stored value that becomes grey level 255; otherwise the format's greatest does.
// A file of 16 bits raises `greatest` to the greatest value that it holds.
Image decode_image(std::string_view bytes, const std::string& file,
                   std::optional<double> white = {}, int* greatest = nullptr);

// For a `white` that is only assumed. Throws an InputError, which starts with `what`, where the
// values use less than a quarter of the range, as those of a camera of 12 or 14 bits do of 16.
void require_used_range(double greatest, double white, const std::string& what);

// Whether a file's extension is that of any image format, also one that cannot be read.
bool has_image_extension(const std::string& name);

}  // namespace dxrun
