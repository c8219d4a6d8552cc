#include <algorithm>
#include <charconv>
#include <cmath>

#include <fmt/format.h>

#include "base/ranges.hpp"
#include "base/sha256.hpp"
#include "base/text.hpp"
#include "data/formats/numbers.hpp"
#include "data/limits.hpp"
#include "data/rows.hpp"
#include "data/words.hpp"

namespace dxrun {
namespace {

// `describe` gives the start of a message about the value.
template <class Describe>
float checked(const Cell& cell, const Feature& feature, Describe describe) {
  const auto fail = [&](const std::string& what) { return InputError{"{}: {}", describe(), what}; };
  const auto number = number_in(cell);
  if (!feature.is_text() && std::isnan(number)) {
    if (feature.has_gaps) return kGap;
    throw fail("is missing; fill it in, or say what such cells become, as in missing = 0");
  }
  if (std::abs(number) > std::numeric_limits<float>::max())
    throw fail("is beyond what a 32-bit float holds");
  const auto held = feature.held_for(cell);
  if (!held) throw fail("was not there when the file was first read");
  const float value = *held;
  constexpr std::string_view kFix = "mend the value, or its rule in [[input.rules]]";
  if (value < feature.low)
    throw fail(
        fmt::format("is below its bound of {}; {}", to_text(feature.value_of(feature.low)), kFix));
  if (value > feature.high)
    throw fail(
        fmt::format("is above its bound of {}; {}", to_text(feature.value_of(feature.high)), kFix));
  if (feature.integer && value != std::floor(value))
    throw fail(fmt::format("is not a whole number; {}", kFix));
  return value + 0.0F;  // no -0
}

// `describe` names the row.
template <class Describe>
Encoded with_checked_groups(Encoded encoded, const InputSpace& space, Describe describe) {
  const auto row = space.groups ? space.decode(encoded) : std::vector<float>{};
  for (const auto& group : space.one_hot_groups()) {
    const auto ones = std::ranges::count_if(group, [&](auto i) { return row[i] == 1; });
    const bool optional = (*space.features)[group.front()].optional;
    if (ones == 1 || (ones == 0 && optional)) continue;
    throw InputError{
        "{}: {} of the one-hot columns from {} to {} are 1, and {}; mend the row, "
        "or its rule in [[input.rules]]",
        describe(group.front()),
        ones,
        shown((*space.features)[group.front()].name),
        shown((*space.features)[group.back()].name),
        optional ? "at most one may be" : "exactly one must be"};
  }
  return encoded;
}

Cell or_filled(const Cell& cell, const SplitFiles& split) {
  return split.missing && std::isnan(number_in(cell)) ? Cell{*split.missing} : cell;
}

// A cell that is neither a number nor missing stays text.
Cell read_cell(std::string_view text, char decimal, const SplitFiles& split) {
  std::int64_t whole = 0;
  if (const auto [end, error] = std::from_chars(text.begin(), text.end(), whole);
      error == std::errc{} && end == text.end())
    return whole;
  if (const auto number = parse_number(text, decimal)) return *number;
  return is_missing(text) ? or_filled(kNoValue, split) : Cell{std::string{text}};
}

void require_width(const std::string& file, std::size_t width, std::size_t features) {
  if (width == features) return;
  throw InputError{"{} has {} columns of features, but the input has {}", file, width, features};
}

void refuse_totals(const Csv& csv) {
  constexpr std::string_view kWords[] = {"total", "totals",  "total:", "grand total",
                                         "sum",   "average", "summe",  "gesamt"};
  const auto last = csv.rows() - 1;
  std::size_t column = 0;
  while (column + 1 < csv.columns().size() && csv.cell(last, column).empty()) ++column;
  if (!contains(kWords, lower_case(csv.cell(last, column)))) return;
  for (std::size_t row = 0; row < last; ++row) {
    if (csv.cell(row, column) == csv.cell(last, column)) return;
  }
  throw InputError{csv.describe(last, column) + ": this line sums up the others; remove it"};
}

std::vector<std::size_t> feature_columns(const Csv& csv, const SplitFiles& split) {
  const auto& names = csv.columns();
  std::vector<bool> left_out(names.size());
  if (split.label_column && !split.labels) left_out[csv.column(*split.label_column)] = true;
  if (split.name_column) left_out[csv.column(*split.name_column)] = true;
  for (const auto& pattern : split.ignore) {
    bool any = false;
    const auto folded = fold(pattern);
    const bool exact = contains(names, pattern);
    for (std::size_t i = 0; i < names.size(); ++i) {
      if (exact ? names[i] == pattern : matches(folded, fold(names[i]))) left_out[i] = any = true;
    }
    if (!any) {
      throw InputError{"{} has no column {} to ignore; {}", csv.file(), shown(pattern),
                       suggest_among(pattern, names)};
    }
  }
  auto columns = indices_below(names.size());
  std::erase_if(columns, [&](std::size_t i) { return left_out[i]; });
  if (columns.empty())
    throw InputError{csv.file() + " has no column left for features; is its separator right?"};
  return columns;
}

std::vector<std::string> names_of(const Csv& csv, const std::vector<std::size_t>& columns) {
  return to_vector(columns, [&](std::size_t column) { return csv.columns()[column]; });
}

// The column of each feature.
std::vector<std::size_t> match_columns(const Csv& csv, const std::vector<std::size_t>& columns,
                                       const std::vector<Feature>& features,
                                       InputFormat::Names origin) {
  const auto names = names_of(csv, columns);
  if (!csv.has_header() || origin == InputFormat::Names::kNowhere ||
      std::ranges::equal(names, features, {}, {}, &Feature::name)) {
    require_width(csv.file(), columns.size(), features.size());
    return columns;
  }
  const NameIndex index{names};
  std::vector<std::size_t> matched;
  std::vector<char> used(names.size());
  for (const auto& feature : features) {
    const auto found = index.find(feature.name);
    if (found >= names.size()) {
      throw InputError{
          "{} has {} for the feature {}; {}", csv.file(),
          found == NameIndex::kAbsent ? "no column" : "several columns", shown(feature.name),
          found == NameIndex::kAbsent ? suggest_among(feature.name, names) : "rename all but one"};
    }
    matched.push_back(columns[found]);
    used[found] = 1;
  }
  const std::size_t extra = std::ranges::find(used, 0) - used.begin();
  if (origin == InputFormat::Names::kData && extra < names.size()) {
    throw InputError{"{} has a column {} that the first split lacks; list it under ignore",
                     csv.file(), shown(names[extra])};
  }
  return matched;
}

char decimal_of(const Csv& csv, std::vector<std::size_t> columns, const SplitFiles& split) {
  if (split.label_column && !split.labels) columns.push_back(csv.column(*split.label_column));
  return csv.decimal_mark(columns);
}

// A line of units has no number, and a dash stands for a column without a unit.
void refuse_units(const Csv& csv, const std::vector<std::size_t>& columns,
                  const InputSpace& space) {
  std::vector<std::string_view> cells;
  for (std::size_t i = 0; i < columns.size(); ++i) {
    if (!(*space.features)[i].is_text()) cells.push_back(csv.cell(0, columns[i]));
  }
  if (cells.size() < 2 || std::ranges::any_of(cells, is_number) ||
      (std::ranges::all_of(cells, is_missing) && !contains(cells, "-")))
    return;
  throw InputError{csv.describe(0, columns.front()) +
                   ": no feature has a number here; if this is a line of units, remove it"};
}

Dataset load_csv(const Csv& csv, const std::vector<std::size_t>& columns, const SplitFiles& split,
                 const InputSpace& space, const Selection& selection) {
  const char decimal = decimal_of(csv, columns, split);
  std::vector<float> values(columns.size());
  return selection.collect(space, [&](std::size_t row) {
    if (row == 0) refuse_units(csv, columns, space);
    for (std::size_t i = 0; i < columns.size(); ++i) {
      const auto& feature = (*space.features)[i];
      const auto describe = [&] { return csv.describe(row, columns[i]); };
      const auto text = csv.cell(row, columns[i]);
      const auto cell =
          feature.is_text() ? Cell{std::string{text}} : read_cell(text, decimal, split);
      if (!feature.is_text() && std::holds_alternative<std::string>(cell)) {
        throw InputError{
            "{}: is not a number such as -1{}5; mend it or, if the column is no "
            "feature, name it in label_column or ignore",
            describe(), decimal};
      }
      values[i] = checked(cell, feature, describe);
    }
    return with_checked_groups(space.encode(values), space,
                               [&](std::size_t i) { return csv.describe(row, columns[i]); });
  });
}

Dataset load_lists(const FeatureLists& lists, const std::string& folder, const SplitFiles& split,
                   const InputSpace& space, const Selection& selection) {
  constexpr auto kUnknown = std::numeric_limits<std::uint32_t>::max();
  const auto& features = *space.features;
  std::vector<std::uint32_t> place(lists.numbers().size(), kUnknown);
  std::vector<std::uint32_t> never_zero;
  for (std::uint32_t i = 0; i < features.size(); ++i) {
    if (const auto found = lists.numbers().find(features[i].name); found != lists.numbers().end())
      place[found->second] = i;
    if (features[i].low > 0 || features[i].high < 0) never_zero.push_back(i);
  }
  std::vector<std::pair<std::uint32_t, float>> entries;
  return selection.collect(space, [&](std::size_t row) {
    const auto file = [&] { return folder + "/" + selection.names[row]; };
    const auto check = [&](std::uint32_t i, int value) {
      return checked(std::int64_t{value}, features[i], [&] {
        return fmt::format("{}: {} = {}", file(), shown(features[i].name), value);
      });
    };
    entries.clear();
    for (const auto number : lists.rows()[row]) {
      if (place[number] != kUnknown) {
        entries.emplace_back(place[number], check(place[number], 1));
      } else if (!split.drop_unknown) {
        const auto named = std::ranges::find_if(
            lists.numbers(), [&](const auto& known) { return known.second == number; });
        throw InputError{
            "{}: {} is not among the input's features; add it, or set drop_unknown = true", file(),
            shown(named->first)};
      }
    }
    std::ranges::sort(entries);
    for (const auto i : never_zero) {
      if (!std::ranges::binary_search(entries, std::pair{i, 1.0F})) check(i, 0);
    }
    return with_checked_groups(space.encode(entries), space,
                               [&](std::size_t /*i*/) { return file(); });
  });
}

}  // namespace

Rows open_csv(const std::shared_ptr<const Csv>& held, const SplitFiles& split,
              const InputFormat& format) {
  refuse_totals(*held);
  const auto columns = feature_columns(*held, split);
  Rows rows{Rows::Kind::kCsv, held->rows()};
  rows.keys = {"name_column", "ignore", "separator", "decimal", "header", "encoding", "missing"};
  if (split.label_column && !split.labels) {
    rows.keys.emplace_back("label_column");
    rows.labels = labels_in(*held, held->column(*split.label_column), columns);
  }
  if (split.name_column) {
    const auto column = held->column(*split.name_column);
    for (std::size_t row = 0; row < rows.count; ++row)
      rows.names.emplace_back(held->cell(row, column));
  }
  rows.features_named = held->has_header();
  rows.features = [=] { return names_of(*held, columns); };
  rows.columns = [=, &split, &format](const std::vector<Feature>& features) -> ColumnReader {
    const auto matched = match_columns(*held, columns, features, format.names);
    const char decimal = decimal_of(*held, matched, split);
    return [=, &split](std::size_t feature, bool as_text) {
      std::vector<Cell> cells;
      cells.reserve(held->rows());
      for (std::size_t row = 0; row < held->rows(); ++row) {
        const auto text = held->cell(row, matched[feature]);
        cells.push_back(as_text ? Cell{std::string{text}} : read_cell(text, decimal, split));
      }
      return cells;
    };
  };
  rows.load = [=, &split, &format](const InputSpace& space, const Selection& selection) {
    return load_csv(*held, match_columns(*held, columns, *space.features, format.names), split,
                    space, selection);
  };
  return rows;
}

Rows open_real_array(Array array, const SplitFiles& split) {
  if (array.holds_text()) throw InputError{array.describe() + ", not rows of numbers"};
  if (array.row_size() > kMostFeatures) {
    throw InputError{"{}, beyond the limit of {} values for an input", array.describe(),
                     kMostFeatures};
  }
  const auto held = std::make_shared<const Array>(std::move(array));
  Rows rows{Rows::Kind::kRealArray, held->rows()};
  rows.extents.assign(held->extents.begin() + 1, held->extents.end());
  rows.keys = {"missing"};
  rows.features = [=] {
    return to_vector(indices_below(held->row_size()),
                     [](std::size_t i) { return fmt::format("column{}", i + 1); });
  };
  rows.columns = [=, &split](const std::vector<Feature>& features) -> ColumnReader {
    require_width(held->file, held->row_size(), features.size());
    return [=, &split](std::size_t feature, bool /*as_text*/) {
      return to_vector(indices_below(held->rows()),
                       [&](std::size_t row) { return or_filled(held->cell(row, feature), split); });
    };
  };
  rows.load = [=, &split, extents = rows.extents](const InputSpace& space,
                                                  const Selection& selection) {
    if (space.kind == InputKind::kTensor && extents != space.axes().extents)
      throw InputError{"{}, not tensors of {}", held->describe(), space.axes().text()};
    require_width(held->file, held->row_size(), space.shape.size());
    std::vector<float> values(held->row_size());
    return selection.collect(space, [&](std::size_t row) {
      for (std::size_t i = 0; i < values.size(); ++i) {
        const auto& feature = (*space.features)[i];
        const auto cell = or_filled(held->cell(row, i), split);
        const auto describe = [&] {
          return fmt::format("{}, row {}: {} = {:g}", held->file, row, shown(feature.name),
                             held->number(row, i));
        };
        values[i] = checked(feature.is_text() ? Cell{to_text(cell)} : cell, feature, describe);
      }
      return with_checked_groups(space.encode(values), space, [&](std::size_t /*i*/) {
        return fmt::format("{}, row {}", held->file, row);
      });
    });
  };
  return rows;
}

void open_feature_lists(Rows& rows, const FileSet& set, const FilePicks& files,
                        const SplitFiles& split, const InputFormat& format) {
  Sha256 key;
  key.add(set.path().string());
  for (const auto* file : files) key.add(file->name);
  auto& known = format.feature_lists[key.hex()];
  if (!known) {
    auto fresh = std::make_shared<FeatureLists>();
    for (const auto* file : files) fresh->add(set.read(*file), set.describe(*file));
    if (fresh->numbers().empty()) throw InputError{set.path().string() + " holds only empty files"};
    known = std::move(fresh);
  }
  rows.kind = Rows::Kind::kFeatureLists;
  rows.keys.emplace_back("drop_unknown");
  rows.features_named = true;
  rows.features = [lists = known] { return lists->sorted_names(); };
  rows.load = [lists = known, folder = set.path().string(), &split](const InputSpace& space,
                                                                    const Selection& selection) {
    return load_lists(*lists, folder, split, space, selection);
  };
}

}  // namespace dxrun
