#include "app/terminal/text_table.hpp"

#include <algorithm>
#include <set>

#include "app/render.hpp"
#include "base/ranges.hpp"
#include "base/text.hpp"

namespace dxrun {
namespace {

constexpr std::size_t kGap = 2;
// Sentences in a narrower column take too many lines to read.
constexpr std::size_t kNarrowestText = 32;

std::size_t widest(const std::vector<std::string>& lines) {
  std::size_t width = 0;
  for (const auto& line : lines) width = std::max(width, display_width(line));
  return width;
}

struct TextColumn {
  std::vector<std::string> cells;  // The heading comes first.
  bool is_numeric = false;
  bool is_key = false;
  std::size_t full = 0;   // At this width nothing is wrapped.
  std::size_t width = 0;  // It starts at the least that reads well, and grows where there is room.

  TextColumn(std::vector<std::string> texts, bool numeric)
      : cells{std::move(texts)}, is_numeric{numeric} {
    for (std::size_t line = 0; line < cells.size(); ++line) {
      const auto whole = widest(split(cells[line], '\n'));
      const auto least = line == 0 ? 0 : (numeric ? whole : kNarrowestText);
      full = std::max(full, whole);
      width = std::max(width, widest(wrap(cells[line], least)));
    }
  }

  const std::string& name() const { return cells.front(); }
};
using TextColumns = std::vector<TextColumn>;

std::size_t width_of(const TextColumns& columns, std::size_t TextColumn::* width) {
  std::size_t total = 0;
  for (const auto& column : columns) total += column.*width + kGap;
  return std::max(total, kGap) - kGap;
}

TextColumns text_columns(const Table& table) {
  const auto grid = grid_of(table);
  const auto keys = hinted_columns(table, "keys");
  TextColumns columns;
  for (std::size_t i = 0; i < grid.numeric.size(); ++i) {
    auto& column = columns.emplace_back(
        to_vector(grid.lines, [&](const auto& line) { return line[i]; }), grid.numeric[i]);
    column.is_key = contains(keys, column.name());
  }
  return columns;
}

// Removes the columns that are the same in every row, and returns the lines that state them.
std::string take_constants(TextColumns& columns) {
  const auto is_constant = [](const TextColumn& column) {
    const auto& cells = column.cells;
    return cells.size() > 2 && std::equal(cells.begin() + 2, cells.end(), cells.begin() + 1);
  };
  if (std::ranges::all_of(columns, is_constant)) return "";
  std::string out;
  std::string line = "In every row:";
  for (auto left = std::ranges::count_if(columns, is_constant); const auto& column : columns) {
    if (!is_constant(column)) continue;
    const auto& value = column.cells[1];
    const auto item =
        column.name() + (value.empty() ? " is empty" : " = " + value) + (--left > 0 ? ";" : "");
    // A line ends between two columns, so that a value stays beside its name.
    if (display_width(line + " " + item) > kTerminalWidth)
      out += wrap_note(std::exchange(line, " "));
    line += " " + item;
    if (left == 0) out += wrap_note(line);
  }
  std::erase_if(columns, is_constant);
  return out;
}

bool tell_rows_apart(const TextColumns& keys) {
  if (keys.empty()) return false;
  std::set<std::vector<std::string>> rows;
  for (std::size_t line = 1; line < keys.front().cells.size(); ++line) {
    if (!rows.insert(to_vector(keys, [&](const auto& key) { return key.cells[line]; })).second)
      return false;
  }
  return true;
}

// Removes and returns the columns that each block repeats: the table's own keys, and as many of
// the first columns as it takes to tell the rows apart. Where those would crowd out the others,
// the rows are numbered instead.
TextColumns take_keys(TextColumns& columns) {
  auto rest = columns;
  std::ranges::stable_partition(rest, &TextColumn::is_key);
  TextColumns keys;
  while (!rest.empty() && (rest.front().is_key || !tell_rows_apart(keys))) {
    keys.push_back(rest.front());
    rest.erase(rest.begin());
  }
  const auto width = width_of(keys, &TextColumn::width);
  const auto fits_beside = [&](const TextColumn& column) {
    return width + kGap + column.width <= kTerminalWidth || column.width > kTerminalWidth;
  };
  if (!rest.empty() && width <= kTerminalWidth * 3 / 5 && std::ranges::all_of(rest, fits_beside)) {
    columns = std::move(rest);
    return keys;
  }
  std::vector<std::string> numbers{"row"};
  while (numbers.size() < columns.front().cells.size())
    numbers.push_back(std::to_string(numbers.size()));
  return {TextColumn{numbers, /*numeric=*/true}};
}

std::vector<TextColumns> fill_blocks(const TextColumns& keys, const TextColumns& others,
                                     std::size_t limit) {
  std::vector<TextColumns> blocks;
  for (const auto& column : others) {
    if (blocks.empty() || width_of(blocks.back(), &TextColumn::width) + kGap + column.width > limit)
      blocks.push_back(keys);
    blocks.back().push_back(column);
  }
  return blocks;
}

// Takes as few blocks as it can, and makes them about equally wide so that none is a stub.
std::vector<TextColumns> split_into_blocks(TextColumns columns) {
  const auto keys = take_keys(columns);
  const auto fewest = fill_blocks(keys, columns, kTerminalWidth).size();
  auto limit = kTerminalWidth;
  while (limit > 0 && fill_blocks(keys, columns, limit - 1).size() == fewest) --limit;
  return fill_blocks(keys, columns, limit);
}

// Spends the spare room on wrapping less, the column that needs least first.
void widen_to_terminal(TextColumns& block) {
  const auto lack = [](const TextColumn& column) {
    return column.width < column.full ? column.full - column.width : std::string::npos;
  };
  while (width_of(block, &TextColumn::width) < kTerminalWidth) {
    auto& column = *std::ranges::min_element(block, {}, lack);
    if (column.width >= column.full) return;
    ++column.width;
  }
}

std::string lines_of(TextColumns block) {
  if (block.empty()) return "\n";
  widen_to_terminal(block);
  std::string out;
  for (std::size_t line = 0; line < block.front().cells.size(); ++line) {
    const auto parts =
        to_vector(block, [&](const auto& c) { return wrap(c.cells[line], c.width); });
    const auto height = std::ranges::max(parts, {}, &std::vector<std::string>::size).size();
    for (std::size_t part = 0; part < height; ++part) {
      std::string text;
      for (std::size_t i = 0; i < block.size(); ++i) {
        const auto cell = part < parts[i].size() ? parts[i][part] : "";
        const std::string padding(block[i].width - display_width(cell), ' ');
        text += (block[i].is_numeric ? padding + cell : cell + padding) + std::string(kGap, ' ');
      }
      out += text.substr(0, text.find_last_not_of(' ') + 1) + "\n";
    }
  }
  return out;
}

std::string rows_of(const Table& table) {
  auto columns = text_columns(table);
  if (width_of(columns, &TextColumn::full) <= kTerminalWidth) return lines_of(columns);
  const auto constants = take_constants(columns);
  if (columns.size() == 1 || width_of(columns, &TextColumn::width) <= kTerminalWidth)
    return constants + lines_of(columns);
  return constants + join(to_vector(split_into_blocks(std::move(columns)), lines_of), "\n");
}

}  // namespace

std::string as_text(const Table& table) {
  auto out = table.title.empty() ? "" : wrap_note(table.title);
  if (table.name == "answer" && table.find("sentence") != nullptr)
    return out + wrap_note(join(table.texts("sentence"), "\n"));
  out += rows_of(table);
  for (const auto& note : table.notes) out += wrap_note(note);
  return out;
}

}  // namespace dxrun
