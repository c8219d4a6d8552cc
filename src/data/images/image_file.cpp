#include "data/images/image_file.hpp"

#include <algorithm>
#include <filesystem>

#include "base/error.hpp"
#include "base/text.hpp"
#include "data/formats/jpeg.hpp"
#include "data/formats/png_reader.hpp"

namespace dxrun {
namespace {

ImageHeader read_image(std::string_view bytes, const std::string& file, Image* image) {
  if (bytes.starts_with("\xff\xd8")) return read_jpeg(bytes, file, image);
  if (bytes.starts_with("\x89PNG")) return read_png(bytes, file, image);
  throw InputError{file + (bytes.empty()
                               ? " is empty"
                               : " is neither PNG nor JPEG; convert it, or list it under ignore")};
}

}  // namespace

Shape examine_image(std::string_view bytes, const std::string& file) {
  return read_image(bytes, file, nullptr).upright();
}

Image decode_image(std::string_view bytes, const std::string& file) {
  Image image;
  const auto header = read_image(bytes, file, &image);
  return turn_upright(std::move(image), header.orientation);
}

bool has_image_extension(const std::string& name) {
  constexpr std::string_view kExtensions[] = {
      ".png",  ".jpg",  ".jpeg", ".jpe", ".jfif", ".bmp", ".gif", ".tif", ".tiff", ".webp",
      ".heic", ".heif", ".avif", ".jxl", ".jp2",  ".ppm", ".pgm", ".pbm", ".dng",  ".dcm"};
  return std::ranges::count(kExtensions,
                            lower_case(std::filesystem::path{name}.extension().string())) > 0;
}

}  // namespace dxrun
