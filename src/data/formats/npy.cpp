#include "data/formats/npy.hpp"

#include <bit>
#include <charconv>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/bytes.hpp"
#include "base/deflate.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "data/words.hpp"

namespace dxrun {
namespace {

constexpr std::size_t kMostAxes = 32;

// The header is a Python dictionary. Returns what follows a key, or nothing.
std::string_view after(std::string_view header, std::string_view key) {
  const auto at = header.find(key);
  const auto colon = header.find(':', at);
  return colon == std::string_view::npos ? "" : trim(header.substr(colon + 1));
}

bool read_size(std::string_view text, std::size_t& size) {
  const auto [end, error] = std::from_chars(text.begin(), text.end(), size);
  return error == std::errc{} && end == text.end();
}

// From a description such as <f4.
bool read_type(std::string_view type, Array& array) {
  constexpr std::string_view kKinds = "uifbSU";  // in the order of Array::Kind
  if (type.size() < 3 || std::string_view{"<>|="}.find(type[0]) == std::string_view::npos ||
      kKinds.find(type[1]) == std::string_view::npos ||
      !read_size(type.substr(2), array.item_bytes)) {
    return false;
  }
  array.big_endian = type[0] == '>';
  array.kind = static_cast<Array::Kind>(kKinds.find(type[1]));
  const auto size = array.item_bytes;
  if (array.kind == Array::Kind::kUnicode) array.item_bytes *= 4;
  if (array.holds_text()) return size > 0 && size <= 65536;
  return std::has_single_bit(size) && size <= 8 && (array.kind != Array::Kind::kFloat || size > 1);
}

bool read_shape(std::string_view text, Array& array) {
  const auto end = text.find(')');
  if (!text.starts_with('(') || end == std::string_view::npos) return false;
  for (const auto& part : split(text.substr(1, end - 1), ',')) {
    auto extent = trim(part);
    if (extent.ends_with('L')) extent.remove_suffix(1);  // Python 2's long
    if (!extent.empty() && !read_size(extent, array.extents.emplace_back())) return false;
  }
  return array.extents.size() <= kMostAxes;
}

// Returns the array without its bytes, and where those start.
std::pair<Array, std::size_t> parse_npy_header(std::string_view bytes, const std::string& file) {
  const auto fail = [&](const std::string& what) { return InputError{file + " " + what}; };
  const auto byte = [&](std::size_t at) -> std::size_t {
    if (at >= bytes.size()) throw fail("is cut off within its header");
    return static_cast<unsigned char>(bytes[at]);
  };
  const auto version = byte(6);
  if (version < 1 || version > 3)
    throw fail(fmt::format("is .npy version {}, not 1 to 3", version));
  const std::size_t start = version == 1 ? 10 : 12;
  const auto length = byte(8) | byte(9) << 8 | (version == 1 ? 0 : byte(10) << 16 | byte(11) << 24);
  byte(start + length - 1);
  const auto header = bytes.substr(start, length);

  Array array{file};
  const auto order = after(header, "fortran_order");
  array.fortran_order = order.starts_with("True");
  auto type = after(header, "descr");
  if (type.empty() || (!array.fortran_order && !order.starts_with("False")) ||
      !read_shape(after(header, "shape"), array)) {
    throw fail("has a damaged .npy header");
  }
  type = type.starts_with('[') ? "record" : type.substr(1, type.find(type[0], 1) - 1);
  if (!read_type(type, array)) {
    throw fail(fmt::format(
        "holds values of type {}, not plain numbers; save array.astype(\"float32\")", shown(type)));
  }
  if (array.extents.empty()) throw fail("holds a single value, not rows");
  return {std::move(array), start + length};
}

}  // namespace

Array parse_npy(std::string bytes, const std::string& file) {
  auto [array, start] = parse_npy_header(bytes, file);
  array.take_data(std::move(bytes), start);
  return array;
}

std::shared_ptr<NpyRows> NpyRows::open(const fs::path& path) {
  constexpr std::size_t kLeastBytes = 16'000'000;
  constexpr std::size_t kLongestHeader = 1 << 17;
  require_not_output(path);
  std::error_code error;
  const auto size = fs::file_size(path, error);
  if (error || size < kLeastBytes || size > kMostFileBytes) return nullptr;
  // Without a buffer, a short row does not bring its neighbours along.
  std::ifstream file;
  file.rdbuf()->pubsetbuf(nullptr, 0);
  file.open(path, std::ios::binary);
  std::string first(kLongestHeader, '\0');
  if (!file.read(first.data(), std::ssize(first)) || !first.starts_with(kNpyMagic)) return nullptr;
  auto [header, start] = parse_npy_header(first, path.string());
  // This is a double, since the product of damaged extents overflows an integer.
  auto announced = static_cast<double>(header.item_bytes);
  for (const auto extent : header.extents) announced *= static_cast<double>(extent);
  if (header.fortran_order || announced != static_cast<double>(size - start)) return nullptr;
  const auto row_bytes = (size - start) / header.rows();
  return std::make_shared<NpyRows>(std::move(file), std::move(header), start, row_bytes);
}

NpyRows::NpyRows(std::ifstream file, Array header, std::size_t start, std::size_t row_bytes)
    : file_{std::move(file)},
      header_{std::move(header)},
      start_{start},
      row_bytes_{row_bytes},
      checksums_(header_.rows()) {}

Array NpyRows::row(std::size_t index) {
  auto one = header_;
  one.extents.front() = 1;
  one.bytes.resize(row_bytes_);
  file_.clear();
  file_.seekg(static_cast<std::streamoff>(start_ + (index * row_bytes_)));
  file_.read(one.bytes.data(), std::ssize(one.bytes));
  if (file_.bad()) throw InputError{"cannot read {}: {}", header_.file, last_system_error()};
  const auto checksum = crc32_of(one.bytes);
  auto& known = checksums_.at(index);
  if (!file_ || known.value_or(checksum) != checksum)
    throw InputError{header_.file + " has changed since the run began"};
  known = checksum;
  return one;
}

NpyFile::NpyFile(const fs::path& path, std::size_t rows,
                 const std::vector<std::size_t>& row_extents)
    : pending_{path}, file_{pending_.temporary(), std::ios::binary} {
  // Version 1.0, with a header of 246 bytes, so that the values start at a multiple of 64.
  file_ << kNpyMagic << std::string_view{"\x01\x00\xf6\x00", 4}
        << fmt::format("{:<245}\n",
                       fmt::format("{{'descr': '<f4', 'fortran_order': False, 'shape': ({}, {})}}",
                                   rows, fmt::join(row_extents, ", ")));
}

void NpyFile::add(const std::vector<float>& row) { file_ << to_bytes(row); }

void NpyFile::commit() {
  file_.close();
  if (!file_) throw std::runtime_error{"cannot write an array: " + last_system_error()};
  pending_.commit();
}

}  // namespace dxrun
