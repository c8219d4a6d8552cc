#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <string_view>

#include "config/value.hpp"

namespace dxrun {

// These throw an InputError with file and line.
Value parse_toml(std::string_view text, const std::string& file);
Value read_toml(const std::filesystem::path& file);
// KEY=VALUE from the command line. VALUE is TOML, or else a bare word, taken as a string.
Entry parse_setting(std::string_view setting);

std::string to_inline_toml(const Value& value);
std::string to_toml(const Value& document);

// docs/data.md states these.
inline constexpr std::size_t kMostTomlBytes = 64'000'000;
inline constexpr std::size_t kDeepestToml = 64;
inline constexpr std::size_t kMostKeys = 10'000;
inline constexpr std::size_t kMostArms = 100'000;
inline constexpr std::size_t kMostVaried = 10'000;

}  // namespace dxrun
