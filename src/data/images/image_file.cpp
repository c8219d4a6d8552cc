#include "data/images/image_file.hpp"

#include <cmath>
#include <filesystem>

#include "base/error.hpp"
#include "base/ranges.hpp"
#include "base/text.hpp"
#include "data/formats/image_formats.hpp"

namespace dxrun {
namespace {

struct ImageFormat {
  std::vector<std::string_view> starts;
  ImageHeader (*read)(std::string_view bytes, const std::string& file, Image* image);
};

ImageHeader read_image(std::string_view bytes, const std::string& file, Image* image) {
  static const ImageFormat kFormats[] = {
      {{"\xff\xd8"}, read_jpeg}, {{"\x89PNG"}, read_png},
      {{"BM"}, read_bmp},        {{"P1", "P2", "P3", "P4", "P5", "P6"}, read_netpbm},
      {{"II", "MM"}, read_tiff}, {{"RIFF"}, read_webp}};
  for (const auto& [starts, read] : kFormats) {
    if (std::ranges::any_of(starts, [&](auto start) { return bytes.starts_with(start); }))
      return read(bytes, file, image);
  }
  if (bytes.empty()) throw InputError{file + " is empty"};
  throw InputError{"{} is no {} file; convert it, or list it under ignore", file, kImageFormats};
}

bool is_alpha(const Image& image, std::size_t index) {
  const std::size_t channels = image.shape.channels;
  return channels % 2 == 0 && index % channels == channels - 1;
}

void scale_to(double white, Image& image, const std::string& file) {
  for (std::size_t i = 0; i < image.pixels.size(); ++i) {
    if (is_alpha(image, i)) continue;
    const int value = image.stored.empty() ? image.pixels[i] : image.stored[i];
    if (value > white)
      throw InputError{"{} holds the value {}, which is above white = {:g}", file, value, white};
    image.pixels[i] = static_cast<std::uint8_t>(std::lround(value / white * 255));
  }
}

}  // namespace

Shape examine_image(std::string_view bytes, const std::string& file) {
  return read_image(bytes, file, nullptr).upright();
}

Image decode_image(std::string_view bytes, const std::string& file, std::optional<double> white,
                   int* greatest) {
  Image image;
  const auto header = read_image(bytes, file, &image);
  if (white) scale_to(*white, image, file);
  for (std::size_t i = 0; greatest != nullptr && header.is_16_bits && i < image.stored.size();
       ++i) {
    if (!is_alpha(image, i)) *greatest = std::max<int>(*greatest, image.stored[i]);
  }
  image.stored = {};
  return turn_upright(std::move(image), header.orientation);
}

void require_used_range(double greatest, double white, const std::string& what) {
  if (greatest <= 0 || greatest > white / 4) return;
  throw InputError{
      "{} no value above {:g}, so most of the detail would be lost if {:g} were white; set white "
      "to the value of a white pixel, such as 4095 for 12 bits",
      what, greatest, white};
}

bool has_image_extension(const std::string& name) {
  constexpr std::string_view kExtensions[] = {
      ".png",  ".jpg",  ".jpeg", ".jpe", ".jfif", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".heic",
      ".heif", ".avif", ".jxl",  ".jp2", ".ppm",  ".pgm", ".pbm", ".pnm", ".dng",  ".dcm"};
  return contains(kExtensions, lower_case(std::filesystem::path{name}.extension().string()));
}

}  // namespace dxrun
