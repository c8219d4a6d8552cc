#pragma once

#include <concepts>
#include <cstdint>
#include <limits>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

namespace dxrun {

using Cell = std::variant<std::int64_t, double, std::string>;
inline constexpr double kNoValue = std::numeric_limits<double>::quiet_NaN();

// NaN where there is nothing to divide by.
template <class A, class B>
double ratio(A numerator, B denominator) {
  return denominator == 0 ? kNoValue
                          : static_cast<double>(numerator) / static_cast<double>(denominator);
}

struct Field {
  Field(std::string column, Cell cell) : name{std::move(column)}, value{std::move(cell)} {}
  template <std::integral Integer>
  Field(std::string column, Integer integer)
      : name{std::move(column)}, value{static_cast<std::int64_t>(integer)} {}

  std::string name;
  Cell value;
};
using Row = std::vector<Field>;

// Joins two rows; of two fields with one name, the left one stays.
Row operator+(Row left, const Row& right);

struct Column {
  std::string name;
  std::variant<std::vector<std::int64_t>, std::vector<double>, std::vector<std::string>> values;

  std::size_t size() const;
  Cell at(std::size_t row) const;
};

struct Table {
  std::string name;
  std::string title;
  std::vector<std::string> notes;
  std::vector<Column> columns;
  // Tells a report how to read the table; docs/results.md lists the hints.
  Row hints;

  // A column widens from integers to reals to text as its cells require. A cell that a row leaves
  // out is NaN or empty text.
  void add(const Row& row);
  std::size_t rows() const { return columns.empty() ? 0 : columns.front().size(); }
  const Column* find(std::string_view column) const;
  // These throw where the column is missing or of another kind.
  const std::vector<std::int64_t>& integers(std::string_view column) const;
  const std::vector<std::string>& texts(std::string_view column) const;
  double number(std::string_view column, std::size_t row) const;
};

// A whole number as an integer, so that a column of counts stays one of integers.
Cell count_cell(double count);

// The shortest text that reads back as the same value; empty for NaN.
std::string to_text(const Cell& cell);

}  // namespace dxrun
