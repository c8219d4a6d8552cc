#include <array>
#include <functional>

#include "base/ranges.hpp"
#include "data/catalogue/catalogue.hpp"
#include "experiment/places.hpp"

namespace dxrun {
namespace {

void rewrite_paths(Value& value, const std::function<std::string(const std::string&)>& rewrite) {
  constexpr std::array kKeys{"images",  "table",      "tensors", "labels", "features", "classes",
                             "weights", "file",       "keep",    "result", "texts",    "tokenizer",
                             "wordnet", "stop_words", "tests",   "cases"};
  if (auto* items = std::get_if<Value::Array>(&value.data)) {
    for (auto& item : *items) rewrite_paths(item, rewrite);
  } else if (auto* entries = std::get_if<Value::Entries>(&value.data)) {
    for (auto& [key, entry] : *entries) {
      const auto* text = entry.as<std::string>();
      if (text != nullptr && text->starts_with('/') && contains(kKeys, key))
        entry.data = rewrite(*text);
      rewrite_paths(entry, rewrite);
    }
  }
}

}  // namespace

Value without_folders(Value experiment) {
  rewrite_paths(experiment, [](const fs::path& path) { return path.filename(); });
  return experiment;
}

std::vector<std::string> present_places(const std::string& name, const fs::path& result) {
  const auto beside = fs::weakly_canonical(fs::absolute(result)).parent_path();
  std::vector folders{beside, beside.parent_path(), fs::current_path()};
  for (const auto& folder : data_folders()) folders.push_back(fs::absolute(folder));
  std::vector<std::string> places;
  if (!name.starts_with('/') || is_present(name)) places.push_back(name);
  const auto whole = fs::path{name}.relative_path();
  for (auto first = whole.begin(); first != whole.end(); ++first) {
    fs::path rest;
    for (auto part = first; part != whole.end(); ++part) rest /= *part;
    for (const auto& folder : folders) {
      if (is_present(folder / rest) && !contains(places, (folder / rest).string()))
        places.push_back(folder / rest);
    }
  }
  if (places.empty()) places.push_back(name);
  return places;
}

Value with_present_places(Value experiment, const fs::path& result, bool copied) {
  rewrite_paths(experiment, [&](const std::string& name) {
    const auto places = present_places(name, result);
    return places[copied && places.size() > 1 && places.front() == name ? 1 : 0];
  });
  return experiment;
}

}  // namespace dxrun
