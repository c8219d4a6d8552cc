#include "model/onnx/declared/class_names.hpp"

#include "base/text.hpp"
#include "config/toml.hpp"

namespace dxrun::onnx {
namespace {

// Writes Python's or JSON's list or table as one TOML array, in which keys and values take turns.
std::string as_flat_array(std::string_view literal) {
  std::string array;
  char quote = 0;
  for (std::size_t i = 0; i < literal.size(); ++i) {
    const char letter = literal[i];
    if (quote == 0 && (letter == '"' || letter == '\'')) {
      quote = letter;
      array += '"';
    } else if (quote == 0) {
      const auto place = std::string_view{"{(}):"}.find(letter);
      array += place != std::string_view::npos ? "[[]],"[place] : letter;
    } else if (letter == '\\' && i + 1 < literal.size()) {
      // TOML has no escapes for these three.
      const char escaped = literal[++i];
      if (escaped != '\'' && escaped != '/') array += '\\';
      array += escaped == 'x' ? std::string{"u00"} : std::string(1, escaped);
    } else if (letter == quote) {
      quote = 0;
      array += '"';
    } else {
      array += letter == '"' ? std::string{R"(\")"} : std::string(1, letter);
    }
  }
  return array;
}

std::vector<std::string> listed_names(std::string_view literal) {
  Value parsed;
  Problems{}.attempt([&] { parsed = parse_toml("names = " + as_flat_array(literal), ""); });
  const auto* names = parsed.find("names");
  const auto* items = names != nullptr ? names->as<Value::Array>() : nullptr;
  if (items == nullptr) return {};
  std::vector<std::string> texts;
  for (const auto& item : *items) {
    const auto* text = item.as<std::string>();
    if (text == nullptr && !item.as_number()) return {};
    texts.push_back(text != nullptr ? *text : to_inline_toml(item));
  }
  if (!literal.starts_with('{')) return texts;

  std::map<std::string, std::string> by_index;
  for (std::size_t i = 0; i + 1 < texts.size(); i += 2) by_index[texts[i]] = texts[i + 1];
  std::vector<std::string> ordered;
  for (std::size_t index = 0; index < by_index.size(); ++index) {
    const auto found = by_index.find(std::to_string(index));
    if (found == by_index.end()) return {};
    ordered.push_back(found->second);
  }
  return ordered;
}

}  // namespace

std::vector<std::string> names_in_metadata(const Document& document) {
  for (const auto* key : {"names", "class_names", "classes", "id2label", "labels"}) {
    const auto entry = document.metadata.find(key);
    if (entry == document.metadata.end()) continue;
    if (auto names = listed_names(trim(entry->second)); names.size() > 1) return names;
  }
  return {};
}

}  // namespace dxrun::onnx
