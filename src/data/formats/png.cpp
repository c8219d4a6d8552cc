#include <array>
#include <cstdio>
#include <cstring>
#include <new>
#include <stdexcept>

#include <fmt/format.h>
#include <png.h>
#include <zlib.h>

#include "base/error.hpp"
#include "data/formats/image_formats.hpp"

namespace dxrun {
namespace {

// Returns the orientation. Walking the chunks finds nearly all damage at a fraction of the cost of
// decoding.
int check_chunks(std::string_view bytes, const std::string& file) {
  constexpr std::size_t kSignature = 8;
  constexpr std::size_t kFrame = 12;  // length, type and checksum
  const auto* data = reinterpret_cast<const unsigned char*>(bytes.data());
  std::string_view exif;
  std::string_view xmp;
  for (std::size_t at = kSignature; at + kFrame <= bytes.size();) {
    const std::size_t length = png_get_uint_32(data + at);
    if (at + kFrame + length > bytes.size()) break;
    const auto type = bytes.substr(at + 4, 4);
    const bool critical = (type[0] & 0x20) == 0;
    if (critical &&
        crc32_z(0, data + at + 4, length + 4) != png_get_uint_32(data + at + 8 + length)) {
      throw InputError{file + " is damaged: a PNG chunk fails its checksum"};
    }
    const auto content = bytes.substr(at + 8, length);
    if (type == "eXIf") exif = content;
    if (type.ends_with("Xt") && content.starts_with("XML:com.adobe.xmp")) xmp = content;
    if (type == "IEND") return orientation_in(exif, xmp);
    at += kFrame + length;
  }
  throw InputError{file + " is cut off: its PNG data has no end"};
}

// libpng reports errors by a jump, which must not pass any destructor.
class PngDecoder {
 public:
  PngDecoder(std::string_view bytes, const std::string& file)
      : png{png_create_read_struct(PNG_LIBPNG_VER_STRING, this, give_up,
                                   [](png_structp, const char*) {})},
        info{png_create_info_struct(png)},
        rest_{bytes},
        file_{file} {
    if (info == nullptr) throw std::bad_alloc{};
    png_set_read_fn(png, this, read);
  }
  PngDecoder(const PngDecoder&) = delete;
  PngDecoder& operator=(const PngDecoder&) = delete;
  ~PngDecoder() { png_destroy_read_struct(&png, &info, nullptr); }

  template <class Calls>
  void guarded(const Calls& calls) {
    if (setjmp(png_jmpbuf(png)) != 0) {  // NOLINT(*-setjmp-longjmp)
      throw InputError{file_ + " is damaged: " + message_.data()};
    }
    calls();
  }

  png_structp png;
  png_infop info;

 private:
  static void give_up(png_structp reader, const char* message) {
    auto& self = *static_cast<PngDecoder*>(png_get_error_ptr(reader));
    std::snprintf(self.message_.data(), self.message_.size(), "%s", message);
    png_longjmp(reader, 1);
  }

  static void read(png_structp reader, png_bytep out, std::size_t size) {
    auto& rest = static_cast<PngDecoder*>(png_get_io_ptr(reader))->rest_;
    if (size > rest.size()) png_error(reader, "it ends early");
    std::memcpy(out, rest.data(), size);
    rest.remove_prefix(size);
  }

  std::string_view rest_;
  const std::string& file_;
  std::array<char, 200> message_{};
};

}  // namespace

ImageHeader read_png(std::string_view bytes, const std::string& file, Image* image) {
  ImageHeader header{{}, check_chunks(bytes, file)};
  PngDecoder decoder{bytes, file};
  auto* png = decoder.png;
  auto* info = decoder.info;
  int passes = 1;
  decoder.guarded([&] {
    // Text and colour profiles are not needed, and may be compressed without bound.
    png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);
    png_read_info(png, info);
    png_set_expand(png);
    passes = png_set_interlace_handling(png);
    png_read_update_info(png, info);
  });
  const auto height = png_get_image_height(png, info);
  const auto width = png_get_image_width(png, info);
  require_sane_size(height, width, file);
  header.shape = {png_get_channels(png, info), static_cast<int>(height), static_cast<int>(width)};
  header.is_16_bits = png_get_bit_depth(png, info) == 16;
  if (image == nullptr) return header;

  const std::size_t depth = header.is_16_bits ? 2 : 1;
  *image = {header.shape, Encoded(depth * header.shape.size())};
  decoder.guarded([&] {
    for (int pass = 0; pass < passes; ++pass) {
      for (std::size_t row = 0; row < height; ++row) {
        png_read_row(png, &image->pixels[depth * row * width * header.shape.channels], nullptr);
      }
    }
  });
  for (std::size_t i = 0; depth == 2 && i < header.shape.size(); ++i) {
    image->stored.push_back(image->pixels[2 * i] << 8 | image->pixels[(2 * i) + 1]);
    image->pixels[i] = image->pixels[2 * i];
  }
  image->pixels.resize(header.shape.size());
  return header;
}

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
