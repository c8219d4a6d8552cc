#pragma once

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

}  // namespace dxrun
