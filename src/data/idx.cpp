#include "data/idx.hpp"

#include <algorithm>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/error.hpp"

namespace dxrun {
namespace {

constexpr std::size_t kWord = 4;

IdxFile read_idx(const fs::path& path) {
  IdxFile file{{}, read_maybe_gzipped(path)};
  const auto fail = [&](const std::string& what) { return InputError{path.string() + " " + what}; };
  const auto byte = [&](std::size_t at) -> std::size_t {
    if (at >= file.bytes.size()) throw fail("is cut off within its header");
    return static_cast<unsigned char>(file.bytes[at]);
  };
  if (byte(0) != 0 || byte(1) != 0 || byte(3) == 0) throw fail("is not an IDX file");
  if (byte(2) != 0x08) throw fail("is an IDX file of another type than unsigned bytes");
  const std::size_t header = kWord * (1 + byte(3));
  double expected = 1;  // a double, since the product of hostile extents overflows an integer
  for (std::size_t at = kWord; at < header; at += kWord) {
    file.extents.push_back(byte(at) << 24 | byte(at + 1) << 16 | byte(at + 2) << 8 | byte(at + 3));
    expected *= static_cast<double>(file.extents.back());
  }
  const auto present = static_cast<double>(file.bytes.size() - header);
  if (present != expected) {
    throw fail(fmt::format("{}: its header announces {:.0f} bytes of data, and it holds {:.0f}",
                           present < expected ? "is cut off" : "is too long", expected, present));
  }
  if (expected == 0) throw fail("is empty");
  file.bytes.erase(0, header);
  return file;
}

}  // namespace

std::span<const std::uint8_t> IdxFile::row(std::size_t index) const {
  const auto size = bytes.size() / extents.front();
  return {reinterpret_cast<const std::uint8_t*>(bytes.data()) + (index * size), size};
}

IdxFile read_idx_images(const fs::path& path, Shape expected) {
  auto file = read_idx(path);
  auto image = std::vector(file.extents.begin() + 1, file.extents.end());
  if (image.size() == 2) image.push_back(1);
  if (!std::ranges::equal(image, std::vector{expected.height, expected.width, expected.channels})) {
    throw InputError{fmt::format("{} holds an array of {}, not images of {}", path.string(),
                                 fmt::join(file.extents, "x"), expected.text())};
  }
  return file;
}

IdxFile read_idx_labels(const fs::path& path) {
  auto file = read_idx(path);
  if (file.extents.size() != 1) {
    throw InputError{fmt::format("{} holds an array of {}, not a list of labels", path.string(),
                                 fmt::join(file.extents, "x"))};
  }
  return file;
}

Dataset pair_idx(const IdxFile& images, const IdxFile& labels, Shape shape) {
  const auto rows = images.extents.front();
  if (labels.extents.front() != rows) {
    throw InputError{fmt::format("holds {} labels for {} images", labels.extents.front(), rows)};
  }
  Dataset data{shape};
  data.reserve(rows);
  for (std::size_t row = 0; row < rows; ++row) data.add(images.row(row), labels.row(row).front());
  return data;
}

}  // namespace dxrun
