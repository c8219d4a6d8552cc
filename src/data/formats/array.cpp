#include "data/formats/array.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/error.hpp"
#include "config/encoding.hpp"
#include "data/formats/npy.hpp"
#include "data/formats/unread_formats.hpp"

namespace dxrun {
namespace {

std::uint64_t load(const char* at, std::size_t size, bool big_endian) {
  std::uint64_t bits = 0;
  for (std::size_t i = 0; i < size; ++i) {
    bits = bits << 8 | static_cast<unsigned char>(at[big_endian ? i : size - 1 - i]);
  }
  return bits;
}

double from_half(std::uint64_t bits) {
  const int exponent = static_cast<int>(bits >> 10 & 31);
  const auto fraction = static_cast<double>(bits & 1023);
  if (exponent == 31 && fraction != 0) return std::numeric_limits<double>::quiet_NaN();
  const double size = exponent == 31  ? std::numeric_limits<double>::infinity()
                      : exponent == 0 ? std::ldexp(fraction, -24)
                                      : std::ldexp(fraction + 1024, exponent - 25);
  return (bits >> 15) != 0 ? -size : size;
}

struct IdxType {
  std::size_t code;
  Array::Kind kind;
  std::size_t bytes;
};
constexpr IdxType kIdxTypes[] = {{0x08, Array::Kind::kUnsigned, 1}, {0x09, Array::Kind::kSigned, 1},
                                 {0x0b, Array::Kind::kSigned, 2},   {0x0c, Array::Kind::kSigned, 4},
                                 {0x0d, Array::Kind::kFloat, 4},    {0x0e, Array::Kind::kFloat, 8}};

// IDX is MNIST's format, and has six types of number.
Array parse_idx(std::string bytes, const std::string& file) {
  constexpr std::size_t kWord = 4;
  const auto byte = [&](std::size_t at) -> std::size_t {
    if (at >= bytes.size()) throw InputError{file + " is cut off within its header"};
    return static_cast<unsigned char>(bytes[at]);
  };
  const auto* type = std::ranges::find(kIdxTypes, byte(2), &IdxType::code);
  if (byte(0) != 0 || byte(1) != 0 || byte(3) == 0 || type == std::end(kIdxTypes)) {
    throw InputError{file + " is not an IDX file, a .npy file, a tar archive or a folder"};
  }
  Array array{file, {}, type->kind, type->bytes, /*big_endian=*/true};
  const std::size_t header = kWord * (1 + byte(3));
  for (std::size_t at = kWord; at < header; at += kWord) {
    array.extents.push_back(byte(at) << 24 | byte(at + 1) << 16 | byte(at + 2) << 8 | byte(at + 3));
  }
  array.take_data(std::move(bytes), header);
  return array;
}

}  // namespace

void Array::take_data(std::string whole_file, std::size_t header) {
  // A double, since the product of damaged extents overflows an integer.
  auto expected = static_cast<double>(item_bytes);
  for (const auto extent : extents) {
    if (extent == 0) throw InputError{file + " is empty"};
    expected *= static_cast<double>(extent);
  }
  const auto present = static_cast<double>(whole_file.size() - header);
  if (present != expected) {
    throw InputError{"{} {}: its header announces {:.15g} bytes of data, and it holds {:.0f}", file,
                     present < expected ? "is cut off" : "is too long", expected, present};
  }
  bytes = std::move(whole_file.erase(0, header));
}

std::string Array::describe() const {
  return fmt::format("{} holds an array of {}{}", file, fmt::join(extents, "x"),
                     holds_text() ? " texts" : "");
}

std::uint64_t Array::bits_of(std::size_t row, std::size_t index) const {
  std::size_t offset = 0;
  if (fortran_order) {
    for (auto axis = extents.size() - 1; axis > 0; --axis) {
      offset = (offset * extents[axis]) + (index % extents[axis]);
      index /= extents[axis];
    }
    offset = (offset * rows()) + row;
  } else {
    offset = (row * row_size()) + index;
  }
  return load(bytes.data() + (offset * item_bytes), item_bytes, big_endian);
}

Cell Array::cell(std::size_t row, std::size_t index) const {
  if (kind != Kind::kFloat && item_bytes == 8) {
    const auto whole = static_cast<std::int64_t>(bits_of(row, index));
    if (kind == Kind::kSigned || whole >= 0) return whole;
  }
  return number(row, index);
}

double Array::number(std::size_t row, std::size_t index) const {
  const auto bits = bits_of(row, index);
  if (kind == Kind::kSigned) {
    const auto unused = 64 - (8 * item_bytes);
    return static_cast<double>(static_cast<std::int64_t>(bits << unused) >> unused);
  }
  if (kind != Kind::kFloat) return static_cast<double>(bits);
  if (item_bytes == 2) return from_half(bits);
  return item_bytes == 4 ? std::bit_cast<float>(static_cast<std::uint32_t>(bits))
                         : std::bit_cast<double>(bits);
}

std::string Array::text(std::size_t row) const {
  const auto item = std::string_view{bytes}.substr(row * item_bytes, item_bytes);
  if (kind == Kind::kBytes) return decode_text(std::string{item.substr(0, item.find('\0'))}, file);
  std::size_t length = 0;
  while (length < item.size() && load(item.data() + length, 4, big_endian) != 0) length += 4;
  return decode_text(std::string{item.substr(0, length)}, file,
                     big_endian ? "UTF-32BE" : "UTF-32LE");
}

bool is_array(std::string_view bytes) {
  // A zip archive's first header holds the name of its first member.
  const bool npz =
      bytes.starts_with("PK\3\4") && bytes.substr(0, 300).find(".npy") != std::string_view::npos;
  return npz || bytes.starts_with(kNpyMagic) || bytes.starts_with(std::string_view{"\0\0", 2});
}

Array parse_array(std::string bytes, const std::string& file) {
  refuse_unread_format(bytes, file);
  if (bytes.starts_with("PK\3\4")) {
    throw InputError{file + " is a zip archive, as .npz is; unzip it and name what is in it"};
  }
  return bytes.starts_with(kNpyMagic) ? parse_npy(std::move(bytes), file)
                                      : parse_idx(std::move(bytes), file);
}

}  // namespace dxrun
