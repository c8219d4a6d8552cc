#include "data/formats/png.hpp"

#include <array>
#include <stdexcept>

#include <fmt/format.h>
#include <png.h>

namespace dxrun {

void write_png(const fs::path& path, std::span<const std::uint8_t> pixels, Shape shape) {
  constexpr std::array<png_uint_32, 4> kFormats{PNG_FORMAT_GRAY, PNG_FORMAT_GA, PNG_FORMAT_RGB,
                                                PNG_FORMAT_RGBA};
  png_image image{};
  image.version = PNG_IMAGE_VERSION;
  image.width = shape.width;
  image.height = shape.height;
  image.format = kFormats.at(shape.channels - 1);
  if (png_image_write_to_file(&image, path.c_str(), 0, pixels.data(), 0, nullptr) == 0) {
    throw std::runtime_error{fmt::format("cannot write {}: {}", path.string(), image.message)};
  }
}

}  // namespace dxrun
