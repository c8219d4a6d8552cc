#pragma once

#include <set>
#include <span>
#include <string>

#include "base/table.hpp"

namespace dxrun {

// A table as it is printed: its rounded cells, under a line of headings.
struct CellGrid {
  std::string title;
  std::vector<std::vector<std::string>> lines;
  std::vector<bool> numeric;
  std::set<std::pair<std::size_t, std::size_t>> bold;  // by line and column
};

CellGrid grid_of(const Table& table);
std::vector<std::string> hinted_columns(const Table& table, const std::string& hint);

// `format` is text, csv, markdown or latex. CSV holds the exact values and no notes. The others
// round, and show the columns x, x_min and x_max as one.
std::string render(const Table& table, const std::string& format);

// Such a format makes one document of all tables, the long ones included.
inline bool is_for_programs(const std::string& format) {
  return format == "json" || format == "junit";
}

// Prints to standard output, with the note on stand-ins, if any, on every table.
void print_tables(std::span<const Table> tables, const std::string& format,
                  const std::string& stand_in_note);

std::string csv_line(std::span<const Cell> cells);

// Leaves out the tables that are printed only when asked for by name.
std::vector<Table> without_details(std::vector<Table> tables);

}  // namespace dxrun
