#include "data/texts/text_list.hpp"

#include <boost/json.hpp>

#include "base/error.hpp"
#include "config/encoding.hpp"
#include "data/limits.hpp"
#include "data/words.hpp"

namespace dxrun {
namespace {

std::vector<std::string> texts_in_json(const std::string& json, const std::string& file) {
  boost::system::error_code error;
  const auto document = boost::json::parse(json, error);
  if (error || !document.is_array()) {
    throw InputError{R"({} is no JSON list of texts, such as ["One.", "Two."]{})", file,
                     error ? " (" + error.message() + ")" : ""};
  }
  std::vector<std::string> texts;
  for (const auto& item : document.get_array()) {
    if (!item.is_string())
      throw InputError{"{}: item {} is no text; save records as CSV", file, texts.size()};
    if (texts.emplace_back(item.get_string()).find('\0') != std::string::npos)
      throw InputError{"{}: text {} holds the character NUL; remove it", file, texts.size() - 1};
  }
  return texts;
}

}  // namespace

std::optional<std::vector<std::string>> read_text_list(const fs::path& path) {
  const auto name = fold(path.filename().string());
  if (matches_any({"*.jsonl", "*.jsonl.gz"}, name))
    throw InputError{path.string() + " is in JSON Lines; save it as CSV, or as one list of texts"};
  if (matches_any({"*.json", "*.json.gz"}, name))
    return texts_in_json(decode_text(read_maybe_gzipped(path, kMostTextBytes), path), path);
  if (!matches_any({"*.txt", "*.txt.gz"}, name)) return std::nullopt;
  auto lines = lines_of(read_maybe_gzipped(path, kMostTextBytes), path);
  std::erase(lines, "");
  const auto has_tab = [](const std::string& line) { return line.find('\t') != std::string::npos; };
  if (!lines.empty() && std::ranges::all_of(lines, has_tab)) return std::nullopt;
  return lines;
}

}  // namespace dxrun
