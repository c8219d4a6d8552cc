#include <cstdint>
#include <optional>

#include "data/formats/image_formats.hpp"

namespace dxrun {
namespace {

std::optional<int> exif_orientation(std::string_view block) {
  constexpr std::uint32_t kOrientationTag = 0x0112;
  constexpr std::uint32_t kLongType = 4;
  constexpr std::size_t kEntryBytes = 12;
  if (block.starts_with(std::string_view{"Exif\0\0", 6})) block.remove_prefix(6);
  const bool big_endian = block.starts_with("MM");
  if (!big_endian && !block.starts_with("II")) return std::nullopt;
  const auto number = [&](std::size_t at, std::size_t size) {
    std::uint32_t value = 0;
    for (std::size_t i = 0; i < size && at + size <= block.size(); ++i) {
      value = value << 8 | static_cast<unsigned char>(block[at + (big_endian ? i : size - 1 - i)]);
    }
    return value;
  };
  const std::size_t directory = number(4, 4);
  for (std::size_t i = 0; i < number(directory, 2); ++i) {
    const auto entry = directory + 2 + (i * kEntryBytes);
    if (entry >= block.size()) break;
    if (number(entry, 2) != kOrientationTag) continue;
    const auto value = number(entry + 8, number(entry + 2, 2) == kLongType ? 4 : 2);
    return value >= 1 && value <= 8 ? static_cast<int>(value) : 1;
  }
  return std::nullopt;
}

// The property is written as an attribute or as an element.
int xmp_orientation(std::string_view packet) {
  for (const std::string_view start :
       {"tiff:Orientation=\"", "tiff:Orientation='", "tiff:Orientation>"}) {
    const auto at = packet.find(start);
    if (at == std::string_view::npos) continue;
    const auto value = packet.substr(at + start.size());
    if (!value.empty() && value[0] >= '1' && value[0] <= '8') return value[0] - '0';
  }
  return 1;
}

}  // namespace

int orientation_in(std::string_view exif, std::string_view xmp) {
  return exif_orientation(exif).value_or(xmp_orientation(xmp));
}

}  // namespace dxrun
