#include "data/labels/labels.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "base/ranges.hpp"
#include "base/text.hpp"
#include "config/encoding.hpp"
#include "data/formats/numbers.hpp"
#include "data/limits.hpp"
#include "data/words.hpp"

namespace dxrun {
namespace {

// Finds a file by its path or its name, with or without its extension.
class FileFinder {
 public:
  explicit FileFinder(const std::vector<std::string>& names) {
    for (std::size_t i = 0; i < names.size(); ++i) {
      const fs::path path{names[i]};
      paths_.add(names[i], i);
      parts_.add(fs::path{path}.replace_extension(), i);
      parts_.add(path.filename(), i);
      parts_.add(path.stem(), i);
      // A spreadsheet drops the zeros of 007.
      if (const auto id = without_zeros(path.stem().string()); !id.empty()) ids_.add(id, i);
    }
  }

  // A path may start above the folder, and may have been written on Windows.
  std::size_t find(std::string_view cell) const {
    std::string name{cell};
    std::ranges::replace(name, '\\', '/');
    while (!name.empty()) {
      for (const auto* index : {&paths_, &parts_}) {
        if (const auto found = index->find(name); found != NameIndex::kAbsent) return found;
      }
      const auto slash = name.find('/');
      if (slash == std::string::npos) break;
      name.erase(0, slash + 1);
    }
    return ids_.find(without_zeros(name));
  }

 private:
  // Empty unless it is all digits.
  static std::string without_zeros(const std::string& id) {
    if (id.empty() || id.find_first_not_of("0123456789") != std::string::npos) return "";
    return id.substr(std::min(id.find_first_not_of('0'), id.size() - 1));
  }

  NameIndex paths_;
  NameIndex parts_;
  NameIndex ids_;
};

// In a table of text, the first line looks like a header whatever it is, so `is_data` decides.
template <class IsData>
Csv read_label_table(const std::string& bytes, const SplitFiles& split, const fs::path& path,
                     IsData is_data) {
  auto options = split.csv;
  if (!options.header) {
    options.header = false;
    std::optional<Csv> bare;
    if (Problems{}.attempt([&] { bare.emplace(bytes, path, options); }) && bare && is_data(*bare))
      return std::move(*bare);
  }
  return {bytes, path, split.csv};
}

std::size_t label_column_of(const Csv& csv, const SplitFiles& split, std::size_t name_column) {
  if (split.label_column) return csv.column(*split.label_column);
  auto others = indices_below(csv.columns().size());
  std::erase(others, name_column);
  if (others.size() == 1) return others.front();
  if (others.empty()) {
    throw InputError{
        "{} has no column of labels; add one, or give all its files one label with listed",
        csv.file()};
  }
  const NameIndex by_name{csv.columns()};
  for (const auto* name : {"label", "labels", "target", "class"}) {
    if (const auto column = by_name.find(name); contains(others, column)) return column;
  }
  throw InputError{"{} has several columns; set label_column: {}", csv.file(),
                   suggest_among("", csv.columns())};
}

// The column that names the most files in the first rows.
std::size_t name_column_of(const Csv& csv, const SplitFiles& split, const FileFinder& finder) {
  constexpr std::size_t kRowsTried = 200;
  if (split.name_column) return csv.column(*split.name_column);
  const auto label = split.label_column ? csv.column(*split.label_column) : NameIndex::kAbsent;
  std::vector<std::size_t> counts;
  for (std::size_t column = 0; column < csv.columns().size(); ++column) {
    std::map<std::size_t, bool> found;
    for (std::size_t row = 0; row < std::min(csv.rows(), kRowsTried) && column != label; ++row) {
      found[finder.find(csv.cell(row, column))] = true;
    }
    found.erase(NameIndex::kAbsent);
    counts.push_back(found.size());
  }
  const auto best = std::ranges::max_element(counts);
  if (*best > 0 && std::ranges::count(counts, *best) > 1) {
    throw InputError{"{} has several columns that could name the files; set name_column: {}",
                     csv.file(), suggest_among("", csv.columns())};
  }
  return *best == 0 && label == 0 && counts.size() > 1 ? 1 : best - counts.begin();
}

InputError names_no_file(const Csv& csv, std::size_t row, std::size_t column,
                         const SplitFiles& split) {
  const auto cell = csv.cell(row, column);
  const bool rounded = is_number(cell) && lower_case(cell).find("e+") != std::string::npos;
  const auto advice =
      rounded ? "a spreadsheet has rounded this name; format its column as text, and save it again"
              : split.data.path().string() + " has no such file; add the file or remove the line";
  return InputError{"{}: {}", csv.describe(row, column), advice};
}

}  // namespace

std::string Labels::describe(std::size_t row) const {
  const auto& label = rows[row];
  const auto value =
      label.text.empty() && label.number ? fmt::format("{}", *label.number) : shown(label.text);
  if (label.line > 0) return fmt::format("{}:{}: the label {}", file, label.line, value);
  return folders.empty() ? fmt::format("{}, row {}: the label {}", file, row, value)
                         : fmt::format("{}: the folder {}", file, value);
}

Label label_from(std::string_view text, char decimal, std::size_t line) {
  return {compose_accents(text), parse_number(text, decimal), line};
}

Labels labels_in(const Csv& csv, std::size_t column, std::vector<std::size_t> numeric) {
  numeric.push_back(column);
  Labels labels{csv.file()};
  const char decimal = csv.decimal_mark(numeric);
  for (std::size_t row = 0; row < csv.rows(); ++row) {
    labels.rows.push_back(label_from(csv.cell(row, column), decimal, csv.line(row)));
  }
  return labels;
}

Labels labels_in(const Array& array) {
  const auto width = array.row_size();
  const auto refusal = [&] {
    return InputError{array.describe() +
                      ", not a list of labels or one-hot rows. Labels of several values or tags "
                      "cannot be used; leave them out"};
  };
  if (array.extents.size() > 2 || (array.holds_text() && width > 1)) throw refusal();
  Labels labels{array.file};
  for (std::size_t row = 0; row < array.rows(); ++row) {
    auto& label = labels.rows.emplace_back();
    if (array.holds_text()) {
      label = label_from(array.text(row));
    } else if (width == 1) {
      label.number = array.number(row, 0);
    } else {
      for (std::size_t i = 0; i < width; ++i) {
        if (array.number(row, i) == 0) continue;
        if (array.number(row, i) != 1 || label.number) throw refusal();
        label.number = static_cast<double>(i);
      }
      if (!label.number) throw refusal();
    }
  }
  return labels;
}

Labels read_labels_in_order(const SplitFiles& split, std::vector<std::string>& used) {
  if (!split.labels) return {};
  const auto path = split.labels->path();
  auto bytes = read_maybe_gzipped(path, kMostTextBytes);
  if (is_array(bytes)) return labels_in(parse_array(std::move(bytes), path));
  used.insert(used.end(), {"label_column", "separator", "decimal", "header", "encoding"});
  const auto csv = read_label_table(bytes, split, path, [](const Csv& bare) {
    for (std::size_t row = 1; row < bare.rows() && bare.columns().size() == 1; ++row) {
      if (bare.cell(row, 0) == bare.cell(0, 0)) return true;
    }
    return false;
  });
  return labels_in(csv, label_column_of(csv, split, NameIndex::kAbsent));
}

Labels read_labels_by_name(const SplitFiles& split, const std::vector<std::string>& names,
                           std::vector<std::size_t>& kept) {
  if (!split.labels) return {};
  const auto path = split.labels->path();
  const auto bytes = read_maybe_gzipped(path, kMostTextBytes);
  if (is_array(bytes)) {
    throw InputError{
        path.string() +
        " names no files; a folder's labels come in a CSV file with a column of file names"};
  }
  const FileFinder finder{names};
  const auto csv = read_label_table(bytes, split, path, [&](const Csv& bare) {
    for (std::size_t column = 0; column < bare.columns().size(); ++column) {
      if (finder.find(bare.cell(0, column)) != NameIndex::kAbsent) return true;
    }
    return false;
  });
  const auto name_column = name_column_of(csv, split, finder);
  const auto listed =
      split.listed ? Labels{} : labels_in(csv, label_column_of(csv, split, name_column));
  std::map<std::size_t, Label> by_file;
  for (std::size_t row = 0; row < csv.rows(); ++row) {
    const auto file = finder.find(csv.cell(row, name_column));
    if (file == NameIndex::kAbsent) {
      if (matches_any(split.ignore, std::string{csv.cell(row, name_column)})) continue;
      throw names_no_file(csv, row, name_column, split);
    }
    if (file == NameIndex::kAmbiguous) {
      throw InputError{csv.describe(row, name_column) +
                       ": fits several files; write its folder and extension"};
    }
    const auto label =
        split.listed ? label_from(*split.listed, '.', csv.line(row)) : listed.rows[row];
    if (const auto& known = by_file.try_emplace(file, label).first->second;
        known.text != label.text) {
      throw InputError{"{}: line {} gives that file another label; keep one",
                       csv.describe(row, name_column), known.line};
    }
  }
  Labels labels{path};
  for (std::size_t file = 0; file < names.size(); ++file) {
    if (matches_any(split.ignore, names[file]) || (split.only_listed && !by_file.contains(file)))
      continue;
    if (!by_file.contains(file) && !split.unlisted) {
      throw InputError{
          "{} has no line for {}; add one, leave such files out with only_listed = "
          "true, or label them with unlisted",
          csv.file(), shown(names[file])};
    }
    kept.push_back(file);
    labels.rows.push_back(by_file.contains(file) ? by_file[file]
                                                 : label_from(split.unlisted.value_or("")));
  }
  return labels;
}

void apply_label_names(const SplitFiles& split, Labels& labels) {
  if (split.label_names.empty()) return;
  if (labels.rows.empty())
    throw InputError{split.prefix("label_names") + "the split has no labels; remove it"};
  for (auto* list : {&labels.rows, &labels.folders}) {
    for (auto& label : *list) {
      auto found = split.label_names.find(fold(label.text));
      if (const auto number = label.number; number && found == split.label_names.end()) {
        found = split.label_names.find(fmt::format("{}", number.value_or(0)));
      }
      if (found != split.label_names.end()) label = label_from(found->second, '.', label.line);
    }
  }
}

void apply_label_scale(const SplitFiles& split, Labels& labels) {
  if (!split.label_scale) return;
  if (labels.rows.empty() ||
      !std::ranges::all_of(labels.rows, [](const Label& one) { return one.number.has_value(); }))
    throw InputError{split.prefix("label_scale") + "needs labels that are all numbers"};
  for (auto& label : labels.rows) {
    const double scaled = *split.label_scale * label.number.value_or(0);
    label = label_from(fmt::format("{}", scaled), '.', label.line);
  }
}

}  // namespace dxrun
