#include <algorithm>
#include <cmath>
#include <set>

#include "base/ranges.hpp"
#include "data/formats/numbers.hpp"
#include "data/input_format.hpp"
#include "data/labels/labels.hpp"
#include "data/limits.hpp"
#include "data/words.hpp"

namespace dxrun {
namespace {

bool is_text(const Label& label) { return !label.number; }

// Without what copying leaves around a word: tags, Markdown's marks and a full stop.
std::string bare_spelling(const std::string& text) {
  std::string bare;
  const auto folded = fold(text);
  for (std::size_t at = 0; at < folded.size(); ++at) {
    if (folded[at] == '<' && folded.find('>', at) != std::string::npos) {
      at = folded.find('>', at);
    } else if (folded[at] != '*' && folded[at] != '`') {
      bare += folded[at];
    }
  }
  if (bare.ends_with('.')) bare.pop_back();
  return bare.empty() ? folded : bare;
}

// A stray spelling would otherwise become a class, and shift the index of those behind it.
void require_consistent(const Labels& labels, std::map<std::string, std::string>& spellings) {
  for (std::size_t row = 0; row < labels.rows.size(); ++row) {
    const auto& label = labels.rows[row];
    // An array's texts are no spreadsheet's, so "None" is a class there.
    const bool may_be_gap = label.line > 0 || label.text.empty() || label.text == "nan";
    if (is_text(label) && may_be_gap && is_missing(label.text)) {
      throw InputError{labels.describe(row) +
                       " is missing; fill it in or, if that is a class, list classes in [input]"};
    }
    if (is_text(label) != is_text(labels.rows.front())) {
      throw InputError{"{} and {} mix text and numbers; mend one, or list classes in [input]",
                       labels.describe(0), labels.describe(row)};
    }
    if (std::ranges::any_of(label.text, [](unsigned char letter) { return letter < ' '; })) {
      throw InputError{labels.describe(row) + " holds a control character; remove it"};
    }
    const auto key = bare_spelling(label.text);
    if (const auto& first = spellings.try_emplace(key, label.text).first->second;
        first != label.text) {
      throw InputError{"{} is also spelt {}; use one spelling, or list classes in [input]",
                       labels.describe(row), shown(first)};
    }
  }
}

std::vector<Dataset::Truth> as_classes(const Labels& labels,
                                       const std::vector<std::string>& names) {
  const NameIndex by_name{names};
  std::map<double, std::size_t> by_number;
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (const auto number = parse_number(names[i], '.')) by_number.try_emplace(*number, i);
  }
  return to_vector(indices_below(labels.rows.size()), [&](std::size_t row) {
    const auto& [text, number, line] = labels.rows[row];
    const auto index = by_name.find(text);
    if (index == NameIndex::kAmbiguous) {
      throw InputError{labels.describe(row) +
                       " fits several classes; give each class a name of its own"};
    }
    if (index != NameIndex::kAbsent) return static_cast<double>(index);
    if (number && std::isfinite(*number)) {
      if (by_number.contains(*number)) return static_cast<double>(by_number.at(*number));
      if (by_number.empty() && *number >= 0 && *number < static_cast<double>(names.size()) &&
          *number == std::floor(*number))
        return *number + 0.0;
    }
    throw InputError{"{} is none of the {} classes; {}", labels.describe(row), names.size(),
                     suggest_among(text, names)};
  });
}

Dataset::Truth as_number(const Labels& labels, std::size_t row, const InputSpace& space) {
  const auto& number = labels.rows[row].number;
  if (!number && space.format && !space.format->class_problems.empty()) {
    throw InputError{space.format->class_problems};
  }
  if (!number || !std::isfinite(*number))
    throw InputError{labels.describe(row) + " is not a number; mend it"};
  return *number + 0.0;  // no -0
}

}  // namespace

std::vector<std::string> read_class_names(const fs::path& path) {
  auto names = lines_of(read_maybe_gzipped(path, kMostTextBytes), path);
  if (names.empty()) throw InputError{path.string() + " is empty"};
  if (const auto gap = std::ranges::find(names, ""); gap != names.end()) {
    throw InputError{"{}:{}: is empty, but each line stands for a class; name it or remove it",
                     path.string(), gap - names.begin() + 1};
  }
  return names;
}

std::vector<std::string> sorted_classes(const std::vector<Labels>& splits) {
  std::set<std::string> names;
  std::map<std::string, std::string> spellings;
  bool any_text = false;
  for (const auto& labels : splits) {
    const auto& list = labels.folders.empty() ? labels.rows : labels.folders;
    const bool has_text = std::ranges::any_of(list, is_text);
    any_text = any_text || has_text;
    if (labels.folders.empty() && !has_text) continue;
    if (labels.folders.empty()) require_consistent(labels, spellings);
    for (const auto& label : list) names.insert(label.text);
  }
  return any_text ? std::vector(names.begin(), names.end()) : std::vector<std::string>{};
}

std::vector<Dataset::Truth> to_truths(const Labels& labels, const InputSpace& space) {
  if (space.classes) return as_classes(labels, *space.classes);
  return to_vector(indices_below(labels.rows.size()),
                   [&](std::size_t row) { return as_number(labels, row, space); });
}

}  // namespace dxrun
