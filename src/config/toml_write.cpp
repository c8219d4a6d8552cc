// toml++ would sort the keys; a resolved experiment keeps the order in which they are read.
#include <algorithm>
#include <cctype>

#include <fmt/format.h>

#include "base/ranges.hpp"
#include "base/text.hpp"
#include "config/toml.hpp"

namespace dxrun {
namespace {

std::string quote(std::string_view text) {
  std::string quoted = "\"";
  for (const char letter : text) {
    const auto code = static_cast<unsigned char>(letter);
    if (letter == '"' || letter == '\\') quoted += '\\';
    quoted += code < 0x20 || code == 0x7f ? fmt::format("\\u{:04x}", code) : std::string{letter};
  }
  return quoted + '"';
}

std::string key_text(const std::string& key) {
  const bool bare = !key.empty() && std::ranges::all_of(key, [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '_' || letter == '-';
  });
  return bare ? key : quote(key);
}

bool is_table_array(const Value& value) {
  const auto* array = value.as<Value::Array>();
  return array != nullptr && !array->empty() && std::ranges::all_of(*array, &Value::is_table);
}

void write_section(std::string& out, const Value& table, const std::string& prefix, bool nest) {
  const auto own_section = [&](const Value& value) {
    return nest && (is_table_array(value) || !value.entries().empty());
  };
  for (const auto& [key, value] : table.entries()) {
    if (own_section(value)) continue;
    out += key_text(key) + " = ";
    if (is_table_array(value)) {
      out += "[\n";
      for (const auto& item : *value.as<Value::Array>()) out += "  " + to_inline_toml(item) + ",\n";
      out += "]\n";
    } else {
      out += to_inline_toml(value) + "\n";
    }
  }
  for (const auto& [key, value] : table.entries()) {
    if (!own_section(value)) continue;
    const auto path = prefix + key_text(key);
    if (value.is_table()) {
      out += fmt::format("\n[{}]\n", path);
      write_section(out, value, path + ".", true);
      continue;
    }
    for (const auto& item : *value.as<Value::Array>()) {
      out += fmt::format("\n[[{}]]\n", path);
      write_section(out, item, "", false);
    }
  }
}

}  // namespace

std::string to_inline_toml(const Value& value) {
  if (const auto* text = value.as<std::string>()) return quote(*text);
  if (const auto* flag = value.as<bool>()) return *flag ? "true" : "false";
  if (const auto* integer = value.as<std::int64_t>()) return std::to_string(*integer);
  if (const auto* real = value.as<double>()) {
    const auto text = fmt::format("{}", *real);
    return text.find_first_of(".en") == std::string::npos ? text + ".0" : text;
  }
  if (const auto* array = value.as<Value::Array>())
    return "[" + join(to_vector(*array, to_inline_toml), ", ") + "]";
  const auto parts = to_vector(value.entries(), [](const Entry& entry) {
    return key_text(entry.key) + " = " + to_inline_toml(entry.value);
  });
  return "{" + join(parts, ", ") + "}";
}

std::string to_toml(const Value& document) {
  std::string out;
  write_section(out, document, "", true);
  return out;
}

}  // namespace dxrun
