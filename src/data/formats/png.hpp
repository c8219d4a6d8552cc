#pragma once

#include "base/files.hpp"
#include "input/input_space.hpp"

namespace dxrun {

// 8 bits deep: grey, grey with alpha, RGB or RGBA for 1 to 4 channels.
void write_png(const fs::path& path, std::span<const std::uint8_t> pixels, Shape shape);

}  // namespace dxrun
