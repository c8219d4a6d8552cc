#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace dxrun {

// In zlib's format, at the quickest level.
std::string deflated(std::string_view plain);
// Throws unless that gives exactly `size` bytes.
std::string inflated(std::string_view packed, std::size_t size);

std::uint32_t crc32_of(std::string_view bytes);

}  // namespace dxrun
