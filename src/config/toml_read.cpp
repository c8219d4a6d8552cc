#include <algorithm>
#include <cstdint>

#include <fmt/format.h>
#include <toml++/toml.h>

#include "base/error.hpp"
#include "base/files.hpp"
#include "config/toml.hpp"

namespace dxrun {
namespace {

constexpr std::string_view kCommandLine = "--set";

Value convert(const toml::node& node, const std::string& file) {
  const int line = file == kCommandLine ? 0 : static_cast<int>(node.source().begin.line);
  Value value{{}, {file, line}};
  if (const auto* table = node.as_table()) {
    std::vector<std::pair<const toml::key*, const toml::node*>> written;
    for (const auto& [key, child] : *table) written.emplace_back(&key, &child);
    std::ranges::sort(written, [](const auto& a, const auto& b) {
      return a.first->source().begin < b.first->source().begin;
    });
    for (const auto& [key, child] : written) {
      value.put(std::string{key->str()}, convert(*child, file));
    }
  } else if (const auto* array = node.as_array()) {
    Value::Array items;
    for (const auto& item : *array) items.push_back(convert(item, file));
    value.data = std::move(items);
  } else if (const auto* flag = node.as_boolean()) {
    value.data = flag->get();
  } else if (const auto* integer = node.as_integer()) {
    value.data = integer->get();
  } else if (const auto* real = node.as_floating_point()) {
    value.data = real->get();
  } else if (const auto* text = node.as_string()) {
    value.data = text->get();
  } else {
    throw InputError{value.where.text() + ": no option takes a date or time; put text in quotes"};
  }
  return value;
}

std::string_view trim(std::string_view text) {
  const auto first = text.find_first_not_of(" \t");
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(" \t") - first + 1);
}

// The usual reasons why a file from an editor or a word processor is not TOML.
std::string_view hint(std::string_view text, std::size_t line) {
  for (; line > 1 && text.find('\n') != std::string_view::npos; --line) {
    text.remove_prefix(text.find('\n') + 1);
  }
  text = text.substr(0, text.find('\n'));
  const auto has = [&](std::string_view part) { return text.find(part) != std::string_view::npos; };
  if (has("\u201c") || has("\u201d") || has("\u2018")) return "; use straight quotes";
  if (has("\u00a0")) return "; the line holds a no-break space";
  return "";
}

}  // namespace

Value parse_toml(std::string_view text, const std::string& file) {
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff") ||
      text.find('\0') != std::string_view::npos) {
    throw InputError{file + ":1: the file is UTF-16 or binary; TOML must be saved as UTF-8 text"};
  }
  try {
    return convert(toml::parse(text), file);
  } catch (const toml::parse_error& error) {
    const auto line = error.source().begin.line;
    const Location where{file, file == kCommandLine ? 0 : static_cast<int>(line)};
    throw InputError{fmt::format("{}: {}{}", where.text(), error.description(), hint(text, line))};
  }
}

Value read_toml(const std::filesystem::path& file) {
  return parse_toml(read_file(file), file.string());
}

Entry parse_setting(std::string_view setting) {
  const std::string origin{kCommandLine};
  const auto equals = setting.find('=');
  std::string key{trim(setting.substr(0, equals))};
  if (equals == std::string_view::npos || key.empty()) {
    throw InputError{fmt::format("--set {}: write KEY=VALUE, as in seeds.count=100", setting)};
  }
  std::erase(key, '"');
  const auto text = trim(setting.substr(equals + 1));
  try {
    const auto document = parse_toml(fmt::format("value = {}", text), origin);
    if (document.entries().size() == 1) return {key, document.entries().front().value};
  } catch (const InputError& error) {
    if (text.find_first_of("[{\"'") == 0) {
      throw InputError{fmt::format("{} (in {})", error.what(), setting)};
    }
  }
  return {key, Value{std::string{text}, {origin}}};
}

}  // namespace dxrun
