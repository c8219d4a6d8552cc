#include <algorithm>
#include <array>
#include <cstdlib>

#include "base/error.hpp"
#include "data/formats/image_formats.hpp"

namespace dxrun {
namespace {

class BmpFile {
 public:
  BmpFile(std::string_view bytes, const std::string& file) : bytes_{bytes}, file_{file} {
    const auto header = number(14, 4);
    const bool of_os2 = header == 12;  // its fields and its palette's entries are shorter
    const std::int64_t width = static_cast<std::int32_t>(number(18, of_os2 ? 2 : 4));
    const std::int64_t height = static_cast<std::int32_t>(of_os2 ? number(20, 2) : number(22, 4));
    bits_ = number(of_os2 ? 24 : 28, 2);
    const auto compression = of_os2 ? kPlain : number(30, 4);
    has_runs_ = (compression == kRunsOf8 && bits_ == 8) || (compression == kRunsOf4 && bits_ == 4);
    const bool indexed = bits_ == 1 || bits_ == 4 || bits_ == 8;
    const bool direct = bits_ == 16 || bits_ == 24 || bits_ == 32;
    const bool masked = direct && compression == kMasked;
    if ((!of_os2 && header < 40) ||
        !(has_runs_ || masked || (compression == kPlain && (indexed || direct))))
      throw InputError{file + " is a kind of BMP that cannot be read; save it as PNG"};
    if (width <= 0 || height == 0) damaged("it has no pixels");
    require_sane_size(std::abs(height), width, file);
    top_down_ = height < 0;
    shape = {3, static_cast<int>(std::abs(height)), static_cast<int>(width)};

    start_ = number(10, 4);
    if (indexed) read_palette(14 + header, of_os2 ? 3 : 4, of_os2 ? 0 : number(46, 4));
    if (bits_ == 16) masks_ = {0x7c00, 0x3e0, 0x1f};
    if (masked) masks_ = {number(54, 4), number(58, 4), number(62, 4)};
    if (std::ranges::count(masks_, 0U) > 1) damaged("a colour has no bits");
    if (masked && header >= 56) masks_[3] = number(66, 4);
    if (masks_[3] != 0) shape.channels = 4;
    stride_ = ((width * bits_) + 31) / 32 * 4;
    // Some writers leave the last row without its padding.
    if (!has_runs_)
      number(start_ + (stride_ * (shape.height - 1)) + (((width * bits_) - 1) / 8), 1);
  }

  Image decode() const {
    Image image{shape, Encoded(shape.size())};
    if (has_runs_) {
      decode_runs(image);
      return image;
    }
    for (int y = 0; y < shape.height; ++y) {
      for (int x = 0; x < shape.width; ++x) put(image, y, x, packed(start_ + (y * stride_), x));
    }
    return image;
  }

  Shape shape;

 private:
  static constexpr std::uint32_t kPlain = 0;
  static constexpr std::uint32_t kRunsOf8 = 1;
  static constexpr std::uint32_t kRunsOf4 = 2;
  static constexpr std::uint32_t kMasked = 3;

  [[noreturn]] void damaged(const std::string& how) const {
    throw InputError{file_ + " is damaged: " + how};
  }

  std::uint32_t number(std::size_t at, std::size_t size) const {
    if (at + size > bytes_.size()) throw InputError{file_ + " is cut off: its BMP data ends early"};
    std::uint32_t value = 0;
    while (size-- > 0) value = value << 8 | static_cast<unsigned char>(bytes_[at + size]);
    return value;
  }

  // The value of a pixel among those that start at `at`.
  std::uint32_t packed(std::size_t at, std::size_t index) const {
    at += index * bits_ / 8;
    if (bits_ >= 8) return number(at, bits_ / 8);
    return number(at, 1) >> (8 - bits_ - (index * bits_ % 8)) & ((1U << bits_) - 1);
  }

  void read_palette(std::size_t at, std::size_t entry, std::size_t count) {
    if (count == 0 || count > (1U << bits_)) count = 1U << bits_;
    if (start_ <= at) start_ = at + (count * entry);  // some writers forget the palette there
    count = std::min(count, (start_ - at) / entry);
    if (count == 0) damaged("it has no palette");
    for (std::size_t i = 0; i < count; ++i) palette_.push_back(number(at + (i * entry), 3));
    if (std::ranges::all_of(palette_, [](auto rgb) { return rgb == (rgb & 0xff) * 0x010101; }))
      shape.channels = 1;
  }

  void put(Image& image, std::size_t y, std::size_t x, std::uint32_t value) const {
    if (!palette_.empty()) {
      if (value >= palette_.size()) damaged("a pixel lies outside its palette");
      value = palette_[value];
    }
    const auto row = top_down_ ? y : shape.height - 1 - y;
    auto* out = &image.pixels[((row * shape.width) + x) * shape.channels];
    for (int c = 0; c < shape.channels; ++c)
      out[c] = std::uint64_t{value & masks_[c]} * 255 / masks_[c];
  }

  // A pair of bytes is a count and the pixels to repeat. After a count of 0, the second byte ends
  // the row (0) or the picture (1), skips pixels (2), or counts pixels that follow as they are.
  void decode_runs(Image& image) const {
    const std::size_t height = shape.height;
    const std::size_t width = shape.width;
    for (std::size_t i = 0; i < shape.area(); ++i) put(image, i / width, i % width, 0);
    for (std::size_t at = start_, y = 0, x = 0; y < height && (y + 1 < height || x < width);) {
      const std::size_t count = number(at, 1);
      const std::size_t code = number(at + 1, 1);
      at += 2;
      if (count > 0) {
        for (std::size_t i = 0; i < count && x < width; ++i)
          put(image, y, x++, packed(at - 1, i % (8 / bits_)));
      } else if (code == 0) {
        ++y;
        x = 0;
      } else if (code == 1) {
        return;
      } else if (code == 2) {
        x += number(at, 1);
        y += number(at + 1, 1);
        at += 2;
      } else {
        for (std::size_t i = 0; i < code && x < width; ++i) put(image, y, x++, packed(at, i));
        at += ((code * bits_) + 15) / 16 * 2;
      }
    }
  }

  std::string_view bytes_;
  const std::string& file_;
  std::uint32_t bits_ = 0;  // of a pixel
  bool has_runs_ = false;
  bool top_down_ = false;
  std::size_t start_ = 0;   // of the pixels
  std::size_t stride_ = 0;  // the bytes of a row
  std::vector<std::uint32_t> palette_;
  std::array<std::uint32_t, 4> masks_{0xff0000, 0xff00, 0xff};  // of red, green, blue and alpha
};

}  // namespace

ImageHeader read_bmp(std::string_view bytes, const std::string& file, Image* image) {
  const BmpFile bmp{bytes, file};
  if (image != nullptr) *image = bmp.decode();
  return {bmp.shape};
}

}  // namespace dxrun
