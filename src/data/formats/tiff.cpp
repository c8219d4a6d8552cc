#include <algorithm>
#include <array>
#include <cstdarg>
#include <cstdio>
#include <cstring>
#include <memory>
#include <new>

#include <tiffio.h>

#include "base/error.hpp"
#include "data/formats/image_formats.hpp"

namespace dxrun {
namespace {

// Lets libtiff read from memory, and turns what it reports into exceptions.
class TiffFile {
 public:
  TiffFile(std::string_view bytes, const std::string& file) : bytes_{bytes}, file_{file} {
    const std::unique_ptr<TIFFOpenOptions, void (*)(TIFFOpenOptions*)> options{
        TIFFOpenOptionsAlloc(), TIFFOpenOptionsFree};
    if (!options) throw std::bad_alloc{};
    TIFFOpenOptionsSetErrorHandlerExtR(options.get(), on_error, this);
    TIFFOpenOptionsSetWarningHandlerExtR(options.get(), on_warning, this);
    tiff_.reset(TIFFClientOpenExt(
        "TIFF", "rm", this, read, read, seek, [](thandle_t) { return 0; },
        [](thandle_t self) -> toff_t { return static_cast<TiffFile*>(self)->bytes_.size(); },
        nullptr, nullptr, options.get()));
    if (!tiff_) throw InputError{file + " is cut off or damaged: " + message_.data()};
    message_ = {};  // libtiff has passed over any tags that it could not use
    const auto blocks =
        TIFFIsTiled(get()) != 0 ? TIFFNumberOfTiles(get()) : TIFFNumberOfStrips(get());
    for (std::uint32_t i = 0; i < blocks; ++i) {
      const auto start = TIFFGetStrileOffset(get(), i);
      if (start > bytes.size() || TIFFGetStrileByteCount(get(), i) > bytes.size() - start)
        throw InputError{file + " is cut off: its TIFF data ends early"};
    }
  }
  TiffFile(const TiffFile&) = delete;
  TiffFile& operator=(const TiffFile&) = delete;

  TIFF* get() const { return tiff_.get(); }

  // The type must be the one that libtiff gives for that tag.
  template <class Number>
  Number tag(std::uint32_t id, Number fallback) const {
    TIFFGetField(get(), id, &fallback);
    return fallback;
  }

  void require(bool has_succeeded) const {
    if (has_succeeded && message_[0] == 0) return;
    throw InputError{file_ + " is damaged: " +
                     (message_[0] != 0 ? message_.data() : "its TIFF data cannot be decoded")};
  }

 private:
  static tmsize_t read(thandle_t handle, void* out, tmsize_t size) {
    auto& self = *static_cast<TiffFile*>(handle);
    if (self.at_ >= self.bytes_.size()) return 0;
    const auto count = self.bytes_.copy(static_cast<char*>(out), size, self.at_);
    self.at_ += count;
    return static_cast<tmsize_t>(count);
  }

  static toff_t seek(thandle_t handle, toff_t offset, int from) {
    auto& self = *static_cast<TiffFile*>(handle);
    return self.at_ = offset + (from == SEEK_SET   ? 0
                                : from == SEEK_CUR ? self.at_
                                                   : self.bytes_.size());
  }

  static int on_error(TIFF* /*tiff*/, void* handle, const char* /*part*/, const char* format,
                      va_list values) {
    auto& message = static_cast<TiffFile*>(handle)->message_;
    if (message[0] == 0) std::vsnprintf(message.data(), message.size(), format, values);
    return 1;
  }

  // These decoders only warn of damage, and fill in what they lack.
  static int on_warning(TIFF* tiff, void* handle, const char* part, const char* format,
                        va_list values) {
    const std::string_view source{part != nullptr ? part : ""};
    const bool is_damage =
        source == "JPEGLib" || source.starts_with("Fax") || source == "PackBitsDecode";
    return is_damage ? on_error(tiff, handle, part, format, values) : 1;
  }

  std::string_view bytes_;
  const std::string& file_;
  toff_t at_ = 0;
  std::array<char, 200> message_{};
  std::unique_ptr<TIFF, void (*)(TIFF*)> tiff_{nullptr, TIFFClose};
};

std::uint16_t tiff_sample(const std::uint8_t* row, std::size_t index, int bits) {
  if (bits == 8) return row[index];
  std::uint16_t value = 0;
  if (bits == 16) {
    std::memcpy(&value, row + (2 * index), 2);
    return value;
  }
  for (auto bit = index * bits; bit < (index + 1) * bits; ++bit)
    value = value << 1 | (row[bit / 8] >> (7 - (bit % 8)) & 1);
  return value;
}

// The first `shape.channels` samples of each pixel. libtiff's own conversion to RGBA would drop the
// low bits, and multiply the colours by alpha.
std::vector<std::uint16_t> tiff_samples(const TiffFile& file, Shape shape, int bits) {
  auto* tiff = file.get();
  const std::size_t height = shape.height;
  const std::size_t width = shape.width;
  const bool tiled = TIFFIsTiled(tiff) != 0;
  const std::size_t across = tiled ? file.tag(TIFFTAG_TILEWIDTH, 0U) : width;
  const std::size_t down = tiled
                               ? file.tag(TIFFTAG_TILELENGTH, 0U)
                               : std::min<std::size_t>(file.tag(TIFFTAG_ROWSPERSTRIP, ~0U), height);
  const bool in_planes = file.tag<std::uint16_t>(TIFFTAG_PLANARCONFIG, 0) == PLANARCONFIG_SEPARATE;
  const std::size_t step = in_planes ? 1 : file.tag<std::uint16_t>(TIFFTAG_SAMPLESPERPIXEL, 1);
  const std::size_t row_bytes = ((across * step * bits) + 7) / 8;
  // A tile may reach beyond the picture, but a damaged size must not exhaust the machine.
  constexpr std::size_t kLongestTile = 2048;
  file.require(down > 0 && down <= std::max(height + 15, kLongestTile) && across > 0 &&
               across <= std::max(width + 15, kLongestTile));

  std::vector<std::uint8_t> block(down * row_bytes);
  std::vector<std::uint16_t> samples(shape.size());
  const int together = in_planes ? 1 : shape.channels;
  const auto read_block = [&](int plane, std::size_t top, std::size_t left) {
    const auto rows = std::min(down, height - top);
    const auto size = static_cast<tmsize_t>((tiled ? down : rows) * row_bytes);
    file.require(size ==
                 (tiled ? TIFFReadEncodedTile(tiff, TIFFComputeTile(tiff, left, top, 0, plane),
                                              block.data(), size)
                        : TIFFReadEncodedStrip(tiff, TIFFComputeStrip(tiff, top, plane),
                                               block.data(), size)));
    for (std::size_t y = 0; y < rows; ++y) {
      for (std::size_t x = 0; x < std::min(across, width - left); ++x) {
        auto* out = &samples[((((top + y) * width) + left + x) * shape.channels) + plane];
        for (int c = 0; c < together; ++c)
          out[c] = tiff_sample(&block[y * row_bytes], (x * step) + c, bits);
      }
    }
  };
  for (int plane = 0; plane < shape.channels; plane += together) {
    for (std::size_t top = 0; top < height; top += down) {
      for (std::size_t left = 0; left < width; left += across) read_block(plane, top, left);
    }
  }
  return samples;
}

Image tiff_by_palette(const TiffFile& file, Shape shape, int bits) {
  std::uint16_t* red = nullptr;
  std::uint16_t* green = nullptr;
  std::uint16_t* blue = nullptr;
  file.require(TIFFGetField(file.get(), TIFFTAG_COLORMAP, &red, &green, &blue) != 0);
  Image image{shape};
  for (const auto index : tiff_samples(file, {1, shape.height, shape.width}, bits)) {
    for (const auto* levels : {red, green, blue}) image.pixels.push_back(levels[index] >> 8);
  }
  return image;
}

Image tiff_by_luma_and_chroma(const TiffFile& file, Shape shape) {
  std::vector<std::uint32_t> colours(shape.area());
  // Asking for the file's own orientation leaves the rows as they are stored.
  const int as_stored = file.tag<std::uint16_t>(TIFFTAG_ORIENTATION, ORIENTATION_TOPLEFT);
  file.require(TIFFReadRGBAImageOriented(file.get(), shape.width, shape.height, colours.data(),
                                         as_stored, 1) != 0);
  Image image{shape};
  for (const auto colour : colours) {
    for (const auto level : {TIFFGetR(colour), TIFFGetG(colour), TIFFGetB(colour)})
      image.pixels.push_back(level);
  }
  return image;
}

// In an `inverted` file the colours count ink, not light.
Image tiff_by_levels(const TiffFile& file, Shape shape, int bits, int colours, bool inverted,
                     bool premultiplied) {
  const unsigned top = (1U << bits) - 1;
  Image image{shape, Encoded(shape.size()), tiff_samples(file, shape, bits)};
  for (std::size_t at = 0; at < shape.size(); at += shape.channels) {
    auto* pixel = &image.stored[at];
    for (int c = 0; c < colours; ++c) {
      if (premultiplied)
        pixel[c] = pixel[colours] == 0 ? 0 : std::min(top, pixel[c] * top / pixel[colours]);
      if (inverted) pixel[c] = top - pixel[c];
    }
    for (int c = 0; c < shape.channels; ++c)
      image.pixels[at + c] = bits >= 8 ? pixel[c] >> (bits - 8) : pixel[c] * 255 / top;
  }
  if (bits <= 8) image.stored.clear();
  return image;
}

}  // namespace

ImageHeader read_tiff(std::string_view bytes, const std::string& file, Image* image) {
  constexpr int kMostSamples = 6;
  const TiffFile tiff{bytes, file};
  const auto height = tiff.tag(TIFFTAG_IMAGELENGTH, 0U);
  const auto width = tiff.tag(TIFFTAG_IMAGEWIDTH, 0U);
  tiff.require(height > 0 && width > 0);
  require_sane_size(height, width, file);
  const int bits = tiff.tag<std::uint16_t>(TIFFTAG_BITSPERSAMPLE, 1);
  const int samples = tiff.tag<std::uint16_t>(TIFFTAG_SAMPLESPERPIXEL, 1);
  const int kind = tiff.tag<std::uint16_t>(TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISWHITE);
  const bool has_chroma = kind == PHOTOMETRIC_YCBCR && samples > 1;
  const bool of_inks = kind == PHOTOMETRIC_SEPARATED;
  const int colours = of_inks ? 4 : kind == PHOTOMETRIC_RGB || has_chroma ? 3 : 1;
  std::uint16_t extras = 0;
  std::uint16_t* extra = nullptr;
  TIFFGetField(tiff.get(), TIFFTAG_EXTRASAMPLES, &extras, &extra);
  const bool has_alpha = samples > colours && extras > 0 && extra[0] != EXTRASAMPLE_UNSPECIFIED;
  // A grey picture with further samples holds the bands of a microscope or a satellite.
  const bool has_bands = colours == 1 && samples > (has_alpha ? 2 : 1);
  if (kind > PHOTOMETRIC_YCBCR || kind == PHOTOMETRIC_MASK || bits < 1 || bits > 16 || has_bands ||
      samples < colours || samples > kMostSamples ||
      tiff.tag<std::uint16_t>(TIFFTAG_SAMPLEFORMAT, SAMPLEFORMAT_UINT) != SAMPLEFORMAT_UINT) {
    throw InputError{file +
                     " is not a grey or colour TIFF of unsigned whole numbers, up to 16 bits; save "
                     "it as one, or save all inputs as one .npy array"};
  }
  const bool in_rgb = of_inks || has_chroma || kind == PHOTOMETRIC_PALETTE;
  const Shape shape{in_rgb ? 3 : colours + (has_alpha ? 1 : 0), static_cast<int>(height),
                    static_cast<int>(width)};
  std::uint32_t xmp_bytes = 0;
  const char* xmp = nullptr;
  TIFFGetField(tiff.get(), TIFFTAG_XMLPACKET, &xmp_bytes, &xmp);
  const int in_xmp = orientation_in("", {xmp, xmp_bytes});
  const ImageHeader header{shape, tiff.tag<std::uint16_t>(TIFFTAG_ORIENTATION, in_xmp), bits == 16};
  if (image == nullptr) return header;

  if (kind == PHOTOMETRIC_PALETTE) {
    *image = tiff_by_palette(tiff, shape, bits);
  } else if (has_chroma) {
    *image = tiff_by_luma_and_chroma(tiff, shape);
  } else if (of_inks) {
    *image = cmyk_to_rgb(tiff_by_levels(tiff, {4, shape.height, shape.width}, bits, colours,
                                        /*inverted=*/true, /*premultiplied=*/false));
  } else {
    *image = tiff_by_levels(tiff, shape, bits, colours, kind == PHOTOMETRIC_MINISWHITE,
                            has_alpha && extra[0] == EXTRASAMPLE_ASSOCALPHA);
  }
  return header;
}

}  // namespace dxrun
