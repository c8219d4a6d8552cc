#include "data/formats/csv.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include <fmt/format.h>

#include "base/error.hpp"
#include "base/text.hpp"
#include "config/encoding.hpp"
#include "data/formats/numbers.hpp"
#include "data/formats/unread_formats.hpp"
#include "data/limits.hpp"
#include "data/words.hpp"

namespace dxrun {
namespace {

constexpr std::size_t kSample = 40;  // records that decide the separator and where the table starts

struct Mode {
  std::size_t value = 0;
  std::size_t count = 0;
};

// The greater value wins a tie.
template <class Measure>
Mode commonest(const CsvRecords& records, Measure measure) {
  std::map<std::size_t, std::size_t> counts;
  for (std::size_t i = 0; i < std::min(records.size(), kSample); ++i) ++counts[measure(i)];
  Mode mode;
  for (const auto& [value, count] : counts) {
    if (count >= mode.count) mode = {value, count};
  }
  return mode;
}

// Takes out a first line such as "sep=;", which Excel reads and writes.
std::optional<char> declared_separator(std::string& text) {
  const auto end = std::min(text.find('\n'), text.size());
  const std::size_t start = text.starts_with('"') ? 1 : 0;
  if (end != 5 + (2 * start) || lower_case(text.substr(start, 4)) != "sep=") return std::nullopt;
  const char separator = text[start + 4];
  text.erase(0, end);
  return separator;
}

// The one that gives the most records one width. A comma loses ties, since it may be a decimal
// mark.
char find_separator(std::string_view text, const std::string& file) {
  char best = ',';
  std::size_t most = 0;
  std::optional<char> unreadable;
  const auto first_line = trim(text).substr(0, trim(text).find('\n'));
  for (const char separator : {'\t', ';', '|', ','}) {
    if (text.find(separator) == std::string_view::npos) continue;
    CsvRecords sample;
    if (!Problems{}.attempt([&] { sample = CsvRecords{text, separator, file, kSample}; })) {
      if (first_line.find(separator) != std::string_view::npos) unreadable = separator;
      continue;
    }
    const auto width = commonest(sample, [&](std::size_t i) { return sample.width(i); });
    if (width.value > 1 && width.count > most) {
      best = separator;
      most = width.count;
    }
  }
  return most > 0 ? best : unreadable.value_or(best);
}

template <class Test>
std::size_t count_cells(const CsvRecords& records, std::size_t record, Test test) {
  std::size_t count = 0;
  for (std::size_t i = 0; i < records.width(record); ++i) count += test(records.cell(record, i));
  return count;
}

// The first record that is not a title. A title fills fewer cells than the table's rows do.
std::size_t find_top(const CsvRecords& records) {
  const auto filled = [&](std::size_t record) {
    return count_cells(records, record, [](std::string_view cell) { return !cell.empty(); });
  };
  const auto only_text = [&](std::size_t record) {
    return count_cells(records, record, is_number) == 0;
  };
  const auto usual = commonest(records, filled).value;
  const auto spans_the_table = [&](std::size_t record) {
    // pandas leaves the column of its index without a name.
    return filled(record) >= usual ||
           (filled(record) + 1 == usual && records.width(record) == usual &&
            records.cell(record, 0).empty());
  };
  std::size_t full = 0;
  while (!spans_the_table(full)) ++full;
  if (only_text(full)) return full;
  std::size_t top = 0;
  while (top < full && only_text(top) &&
         (filled(top) == 1 || records.cell(top, 0).starts_with('#')))
    ++top;
  return top;
}

bool mostly_fractions(const CsvRecords& records, std::size_t first) {
  const auto is_fraction = [](std::string_view cell) {
    const double number = parse_number(cell, '.').value_or(is_number(cell) ? 0.5 : 0);
    return number != std::floor(number);
  };
  std::size_t fractions = 0;
  std::size_t cells = 0;
  for (auto record = first; record < std::min(records.size(), first + kSample); ++record) {
    fractions += count_cells(records, record, is_fraction);
    cells += count_cells(records, record, is_number);
  }
  return 2 * fractions > cells;
}

bool is_header(const CsvRecords& records, std::size_t top, const std::string& file) {
  std::vector<double> numbers;
  std::string_view above_a_number;
  for (std::size_t i = 0; i < records.width(top); ++i) {
    const auto cell = records.cell(top, i);
    if (is_number(cell)) {
      numbers.push_back(parse_number(cell, '.').value_or(0.5));
    } else if (!is_missing(cell) && top + 1 < records.size() &&
               is_number(records.cell(top + 1, i))) {
      above_a_number = cell;
    }
  }
  if (numbers.empty()) return true;
  // pandas names columns 0, 1, 2 and so on.
  const bool counts = numbers.size() > 1 &&
                      std::ranges::adjacent_find(
                          numbers, [](double a, double b) { return b != a + 1; }) == numbers.end();
  if (counts && !above_a_number.empty()) return true;
  const bool from_zero = counts && numbers.front() == 0;
  const bool stands_out = counts && mostly_fractions(records, top + 1);
  if (from_zero && stands_out && numbers.size() > 3) return true;
  const bool years = counts && numbers.front() >= 1900 && numbers.back() <= 2100;
  const bool numbered = numbers.size() > 2 ? from_zero || stands_out : from_zero && stands_out;
  if (above_a_number.empty() && !years && !numbered) return false;
  const auto example = above_a_number.empty() ? fmt::format("{}, {}", numbers[0], numbers[1])
                                              : std::string{above_a_number};
  throw InputError{
      "{}:{}: this line, with {}, could be column names or data; set header = true or false", file,
      records.line(top), shown(example)};
}

}  // namespace

Csv::Csv(std::string bytes, std::string file, const CsvOptions& options)
    : file_{std::move(file)}, decimal_{options.decimal} {
  refuse_unread_format(bytes, file_);
  if (bytes.starts_with("PK\3\4") || bytes.starts_with("\xd0\xcf\x11\xe0")) {
    throw InputError{file_ + " is a workbook or a zip archive; save the sheet as CSV, or unzip it"};
  }
  if (bytes.size() > kMostTextBytes) {
    throw InputError{"{} holds more than the limit of {} of text", file_,
                     format_bytes(kMostTextBytes)};
  }
  auto text = decode_text(std::move(bytes), file_, options.encoding);
  const auto declared = declared_separator(text);
  separator_ = options.separator ? *options.separator
               : declared        ? *declared
                                 : find_separator(text, file_);
  records_ = CsvRecords{text, separator_, file_};
  if (records_.size() == 0) throw InputError{file_ + " is empty"};
  const auto top = find_top(records_);
  has_header_ = options.header ? *options.header : is_header(records_, top, file_);
  first_ = top + (has_header_ ? 1 : 0);
  if (rows() == 0) throw InputError{file_ + " has column names but no rows"};
  find_columns(top);
}

void Csv::find_columns(std::size_t top) {
  const auto extent = [&](std::size_t record) {
    auto width = records_.width(record);
    while (records_.cell(record, width - 1).empty()) --width;
    return width;
  };
  auto width = extent(top);
  for (auto record = top; !has_header_ && record < records_.size(); ++record) {
    width = std::max(width, std::min(extent(record), records_.width(top)));
  }
  std::vector<char> used(width);
  for (auto record = top; record < records_.size(); ++record) {
    if (extent(record) > width || records_.width(record) < width) {
      const auto advice =
          extent(record) > width
              ? fmt::format("put cells that hold {:?} in quotes, or set separator", separator_)
              : "complete the line or remove it";
      throw InputError("{}:{}: has {} cells, but line {} has {}; {}", file_, records_.line(record),
                       extent(record), records_.line(top), width, advice);
    }
    for (std::size_t i = 0; i < width; ++i) used[i] |= records_.cell(record, i).empty() ? 0 : 1;
  }
  for (std::size_t i = 0; i < width; ++i) {
    if (used[i] == 0) continue;
    auto name = has_header_ ? records_.cell(top, i) : "";
    if (kept_.empty() && name.starts_with("# ")) name.remove_prefix(2);  // numpy.savetxt's header
    kept_.push_back(i);
    names_.push_back(name.empty() ? fmt::format("column{}", kept_.size()) : compose_accents(name));
  }
}

std::size_t Csv::column(const std::string& name) const {
  const auto index = NameIndex{names_}.find(name);
  if (index == NameIndex::kAmbiguous) {
    throw InputError{"{} has several columns named {}; rename all but one", file_, shown(name)};
  }
  if (index == NameIndex::kAbsent) {
    throw InputError{"{} has no column {}; {}", file_, shown(name), suggest_among(name, names_)};
  }
  return index;
}

std::string Csv::describe(std::size_t row, std::size_t column) const {
  return fmt::format("{}:{}: {} = {}", file_, line(row), shown(names_[column]),
                     shown(cell(row, column)));
}

char Csv::decimal_mark(const std::vector<std::size_t>& columns) const {
  if (decimal_) return *decimal_;
  // The first cell that needs a point, the first that needs a comma, and the first like 1,234.
  std::string point;
  std::string comma;
  std::string either;
  // Without a comma, no cell can contradict one that needs a point.
  const bool has_commas = records_.any_cell_has(',');
  for (std::size_t row = 0; row < rows() && (has_commas || point.empty()); ++row) {
    for (const auto column : columns) {
      const auto text = cell(row, column);
      if (text.size() < 2) continue;
      const bool has_comma = text.find(',') != std::string_view::npos;
      if (!has_comma && (!point.empty() || text.find('.') == std::string_view::npos)) continue;
      const bool by_point = parse_number(text, '.').has_value();
      const bool by_comma = parse_number(text, ',').has_value();
      // Only the locales that write decimal commas separate by semicolons.
      if (by_point == by_comma && (!by_point || (!has_comma && separator_ != ';'))) continue;
      auto& first = by_point == by_comma ? either : by_point ? point : comma;
      if (first.empty()) first = describe(row, column);
    }
  }
  if (!point.empty() && !comma.empty()) {
    throw InputError{
        "{} needs a decimal comma, but {} needs a decimal point; write all numbers one way", comma,
        point};
  }
  if (point.empty() && comma.empty() && !either.empty()) {
    throw InputError{
        either +
        R"(: the mark may be decimal or stand between thousands; set decimal = "," or ".")"};
  }
  return comma.empty() ? '.' : ',';
}

}  // namespace dxrun
