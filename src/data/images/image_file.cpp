#include "data/images/image_file.hpp"

#include <cmath>
#include <filesystem>

#include "base/error.hpp"
#include "base/ranges.hpp"
#include "base/text.hpp"
#include "data/formats/image_formats.hpp"

namespace dxrun {
namespace {

ImageHeader read_image(std::string_view bytes, const std::string& file, Image* image) {
  if (bytes.starts_with("\xff\xd8")) return read_jpeg(bytes, file, image);
  if (bytes.starts_with("\x89PNG")) return read_png(bytes, file, image);
  throw InputError{file + (bytes.empty()
                               ? " is empty"
                               : " is neither PNG nor JPEG; convert it, or list it under ignore")};
}

void scale_to(double white, Image& image, const std::string& file) {
  const std::size_t channels = image.shape.channels;
  for (std::size_t i = 0; i < image.pixels.size(); ++i) {
    if (channels % 2 == 0 && i % channels == channels - 1) continue;  // alpha
    const int value =
        image.low_bytes.empty() ? image.pixels[i] : (256 * image.pixels[i]) + image.low_bytes[i];
    if (value > white)
      throw InputError{"{} holds the value {}, which is above white = {:g}", file, value, white};
    image.pixels[i] = static_cast<std::uint8_t>(std::lround(value / white * 255));
  }
}

}  // namespace

Shape examine_image(std::string_view bytes, const std::string& file) {
  return read_image(bytes, file, nullptr).upright();
}

Image decode_image(std::string_view bytes, const std::string& file, std::optional<double> white) {
  Image image;
  const auto header = read_image(bytes, file, &image);
  if (white) scale_to(*white, image, file);
  image.low_bytes = {};
  return turn_upright(std::move(image), header.orientation);
}

bool has_image_extension(const std::string& name) {
  constexpr std::string_view kExtensions[] = {
      ".png",  ".jpg",  ".jpeg", ".jpe", ".jfif", ".bmp", ".gif", ".tif", ".tiff", ".webp",
      ".heic", ".heif", ".avif", ".jxl", ".jp2",  ".ppm", ".pgm", ".pbm", ".dng",  ".dcm"};
  return contains(kExtensions, lower_case(std::filesystem::path{name}.extension().string()));
}

}  // namespace dxrun
