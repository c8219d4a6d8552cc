#include <algorithm>

#include <fmt/format.h>

// Mistyped TOML, such as "[{", breaks assertions in toml++ 3.3, which NDEBUG would turn into
// assumptions. With neither, it goes on to report the mistake.
#undef NDEBUG
#define TOML_ASSERT(condition) static_cast<void>(0)
#include <toml++/toml.h>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/ranges.hpp"
#include "base/text.hpp"
#include "config/encoding.hpp"
#include "config/toml.hpp"

namespace dxrun {
namespace {

constexpr std::string_view kCommandLine = "--set";

Location locate(const std::string& file, std::size_t line) {
  return {file, file == kCommandLine ? 0 : static_cast<int>(line)};
}

InputError too_deep(const Location& where) {
  return InputError{"{}: is nested deeper than the limit of {}", where.text(), kDeepestToml};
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
  if (text.starts_with("```")) return "; remove the code fence";
  if (has("\\")) return "; put a path with backslashes in single quotes";
  return "";
}

// The place of the last character of the string or comment that starts at `at`.
std::size_t end_of_text(std::string_view text, std::size_t at) {
  const char mark = text[at];
  if (mark == '#') return std::min(text.find('\n', at), text.size()) - 1;
  const std::string triple(3, mark);
  const auto quotes = std::string_view{triple}.substr(0, text.substr(at, 3) == triple ? 3 : 1);
  for (at += quotes.size(); at < text.size() && !text.substr(at).starts_with(quotes); ++at) {
    if (mark == '"' && text[at] == '\\') ++at;
  }
  return std::min(text.find_first_not_of(mark, at), text.size()) - 1;
}

// Whether a backslash that ends a line, or escapes nothing, leads to a character beyond ASCII.
bool escapes_beyond_ascii(std::string_view text) {
  for (auto at = text.find('\\'); at != std::string_view::npos; at = text.find('\\', at + 2)) {
    const auto next = text.find_first_not_of(" \t\r\n", at + 1);
    if (next != std::string_view::npos && !is_ascii(text[next])) return true;
  }
  return false;
}

// Follows the characters outside strings and comments.
struct Nesting {
  std::vector<bool> is_array;  // for each open bracket
  bool in_value = false;
  bool in_number = false;  // toml++ reads on to a space or the like, past any quote

  void meet(char letter) {
    const auto among = [&](std::string_view letters) {
      return letters.find(letter) != std::string_view::npos;
    };
    if (among(" \t\r\n,]}#")) in_number = false;
    if (in_value && among("0123456789+-")) in_number = true;
    if (among("[{")) is_array.push_back(letter == '[' && in_value);
    if (among("]}") && !is_array.empty()) is_array.pop_back();
    if (among("={,\n")) in_value = letter == '=' || (!is_array.empty() && is_array.back());
  }
};

// Refuses what toml++ 3.3 cannot take: it recurses without limit on dotted keys, and its test for
// white space is undefined for many characters beyond ASCII.
void require_safe(std::string_view text, const std::string& file) {
  Nesting nesting;
  std::size_t dots = 0;
  for (std::size_t at = text.starts_with("\ufeff") ? 3 : 0; at < text.size(); ++at) {
    const auto start = at;
    const auto line = [&] { return 1 + std::ranges::count(text.substr(0, start), '\n'); };
    const char letter = text[at];
    nesting.meet(letter);
    if (!nesting.in_number && (letter == '#' || letter == '"' || letter == '\''))
      at = end_of_text(text, at);
    if (!is_ascii(letter) ||
        (letter == '"' && escapes_beyond_ascii(text.substr(start, at - start)))) {
      throw InputError{"{}: a character that is not ASCII stands {}{}", locate(file, line()).text(),
                       letter == '"' ? "behind a backslash" : "outside quotes", hint(text, line())};
    }
    if (letter == '.') ++dots;
    if (letter == '=' || letter == ',' || letter == '\n') dots = 0;
    if (nesting.is_array.size() + dots > kDeepestToml) throw too_deep(locate(file, line()));
  }
}

Value convert(const toml::node& node, const std::string& file, std::size_t depth) {
  Value value{{}, locate(file, node.source().begin.line)};
  if (depth > kDeepestToml) throw too_deep(value.where);
  if (const auto* table = node.as_table()) {
    if (table->size() > kMostKeys) {
      throw InputError{"{}: the table has more than the limit of {} keys", value.where.text(),
                       kMostKeys};
    }
    std::vector<std::pair<const toml::key*, const toml::node*>> written;
    for (const auto& [key, child] : *table) written.emplace_back(&key, &child);
    std::ranges::sort(written, std::less{},
                      [](const auto& one) { return one.first->source().begin; });
    for (const auto& [key, child] : written) {
      value.put(std::string{key->str()}, convert(*child, file, depth + 1));
    }
  } else if (const auto* array = node.as_array()) {
    value.data = to_vector(*array, [&](auto& item) { return convert(item, file, depth + 1); });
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

}  // namespace

Value parse_toml(std::string_view text, const std::string& file) {
  require_safe(text, file);
  try {
    return convert(toml::parse(text), file, 0);
  } catch (const toml::parse_error& error) {
    const auto line = error.source().begin.line;
    throw InputError{"{}: {}{}", locate(file, line).text(), error.description(), hint(text, line)};
  }
}

Value read_toml(const std::filesystem::path& file) {
  return parse_toml(decode_text(read_file(file, kMostTomlBytes), file.string()), file.string());
}

Entry parse_setting(std::string_view setting) {
  const std::string origin{kCommandLine};
  const auto equals = setting.find('=');
  std::string key{trim(setting.substr(0, equals))};
  if (equals == std::string_view::npos || key.empty()) {
    throw InputError{"--set {}: write KEY=VALUE, as in seeds.count=100", setting};
  }
  std::erase(key, '"');
  const auto text = trim(setting.substr(equals + 1));
  try {
    const auto document = parse_toml(fmt::format("value = {}", text), origin);
    if (document.entries().size() == 1) return {key, document.entries().front().value};
  } catch (const InputError& error) {
    if (text.find_first_of("[{\"'") == 0) {
      throw InputError{"{} (in {})", error.what(), setting};
    }
  }
  return {key, Value{std::string{text}, {origin}}};
}

}  // namespace dxrun
