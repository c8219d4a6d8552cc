#include <algorithm>
#include <charconv>
#include <cmath>

#include "base/error.hpp"
#include "data/formats/image_formats.hpp"

namespace dxrun {
namespace {

// Takes the next number, of at most so many digits, from behind any spaces and comments.
std::size_t take_netpbm_number(std::string_view& rest, const std::string& file,
                               std::size_t digits = 10) {
  const auto skip_to = [&](std::size_t at) { rest.remove_prefix(std::min(at, rest.size())); };
  while (skip_to(rest.find_first_not_of(" \t\n\v\f\r")), rest.starts_with('#'))
    skip_to(rest.find_first_of("\n\r"));
  if (rest.empty()) throw InputError{file + " is cut off: its Netpbm data ends early"};
  std::size_t number = 0;
  const auto word = rest.substr(0, digits);
  const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), number);
  if (error != std::errc{}) throw InputError{file + " is damaged: text stands where a number must"};
  skip_to(end - rest.data());
  return number;
}

}  // namespace

// P1, P2 and P3 hold bits, grey levels and colours as text. P4, P5 and P6 hold the same as bytes.
ImageHeader read_netpbm(std::string_view bytes, const std::string& file, Image* image) {
  const char kind = bytes.at(1);
  const bool as_text = kind <= '3';
  const bool of_bits = kind == '1' || kind == '4';
  auto rest = bytes.substr(2);
  const auto width = take_netpbm_number(rest, file);
  const auto height = take_netpbm_number(rest, file);
  const auto top = of_bits ? 1 : take_netpbm_number(rest, file);
  if (width == 0 || height == 0 || top == 0 || top > 65535)
    throw InputError{file + " is damaged: its size or its greatest value is out of range"};
  require_sane_size(height, width, file);
  const Shape shape{kind == '3' || kind == '6' ? 3 : 1, static_cast<int>(height),
                    static_cast<int>(width)};
  const std::size_t row_of_bits = (width + 7) / 8;
  const std::size_t least = kind == '4' ? height * row_of_bits : shape.size() * (top > 255 ? 2 : 1);
  if (rest.size() <= least) throw InputError{file + " is cut off: its Netpbm data ends early"};
  const ImageHeader header{.shape = shape, .is_16_bits = top == 65535};
  if (image == nullptr) return header;

  // One byte of white space ends the header.
  const auto byte = [&](std::size_t at) -> std::size_t {
    return static_cast<unsigned char>(rest[at + 1]);
  };
  const auto sample = [&](std::size_t i) {
    if (as_text) return take_netpbm_number(rest, file, of_bits ? 1 : 10);
    if (of_bits)
      return byte((i / width * row_of_bits) + (i % width / 8)) >> (7 - (i % width % 8)) & 1;
    return top > 255 ? byte(2 * i) << 8 | byte((2 * i) + 1) : byte(i);
  };
  *image = {shape, Encoded(shape.size())};
  for (std::size_t i = 0; i < shape.size(); ++i) {
    const auto value = sample(i);
    if (value > top) throw InputError{file + " is damaged: a pixel is above its greatest value"};
    // A bit of 1 is black.
    const auto light = static_cast<double>(of_bits ? 1 - value : value) / static_cast<double>(top);
    image->pixels[i] = static_cast<std::uint8_t>(std::nearbyint(light * 255));
    if (!of_bits && top != 255) image->stored.push_back(value);
  }
  return header;
}

}  // namespace dxrun
