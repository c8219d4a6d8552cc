#pragma once

#include "data/formats/array.hpp"

namespace dxrun {

inline constexpr std::string_view kNpyMagic = "\x93NUMPY";

// NumPy's format, versions 1 to 3. Throws an InputError.
Array parse_npy(std::string bytes, const std::string& file);

}  // namespace dxrun
