#include "base/table.hpp"

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include <fmt/format.h>

#include "base/error.hpp"

namespace dxrun {
namespace {

double to_real(const Cell& cell) {
  const auto* integer = std::get_if<std::int64_t>(&cell);
  return integer != nullptr ? static_cast<double>(*integer) : std::get<double>(cell);
}

template <class Convert>
void widen(Column& column, Convert convert) {
  std::vector<decltype(convert(Cell{}))> wider;
  wider.reserve(column.size());
  for (std::size_t row = 0; row < column.size(); ++row) wider.push_back(convert(column.at(row)));
  column.values = std::move(wider);
}

void append(Column& column, const Cell& cell) {
  if (cell.index() > column.values.index()) {
    if (std::holds_alternative<double>(cell)) {
      widen(column, to_real);
    } else {
      widen(column, to_text);
    }
  }
  if (auto* integers = std::get_if<0>(&column.values)) integers->push_back(std::get<0>(cell));
  if (auto* reals = std::get_if<1>(&column.values)) reals->push_back(to_real(cell));
  if (auto* texts = std::get_if<2>(&column.values)) texts->push_back(to_text(cell));
}

template <class Element>
const std::vector<Element>& typed(const Table& table, std::string_view name) {
  const auto* column = table.find(name);
  const auto* values =
      column != nullptr ? std::get_if<std::vector<Element>>(&column->values) : nullptr;
  if (values == nullptr) {
    throw InputError{"table {} lacks a usable column {}", table.name, name};
  }
  return *values;
}

}  // namespace

Row operator+(Row left, const Row& right) {
  for (const auto& field : right) {
    if (std::ranges::count(left, field.name, &Field::name) == 0) left.push_back(field);
  }
  return left;
}

std::size_t Column::size() const {
  return std::visit([](const auto& cells) { return cells.size(); }, values);
}

Cell Column::at(std::size_t row) const {
  return std::visit([&](const auto& cells) { return Cell{cells.at(row)}; }, values);
}

void Table::add(const Row& row) {
  const auto before = rows();
  for (const auto& field : row) {
    auto column = std::ranges::find(columns, field.name, &Column::name);
    if (column == columns.end()) column = columns.insert(column, Column{field.name, {}});
    if (column->size() > before)
      throw std::logic_error{fmt::format("table {} has two columns named {}", name, field.name)};
    while (column->size() < before) append(*column, kNoValue);
    append(*column, field.value);
  }
  for (auto& column : columns) {
    if (column.size() == before) append(column, kNoValue);
  }
}

const Column* Table::find(std::string_view column) const {
  const auto found = std::ranges::find(columns, column, &Column::name);
  return found == columns.end() ? nullptr : &*found;
}

const std::vector<std::int64_t>& Table::integers(std::string_view column) const {
  return typed<std::int64_t>(*this, column);
}

const std::vector<std::string>& Table::texts(std::string_view column) const {
  return typed<std::string>(*this, column);
}

double Table::number(std::string_view column, std::size_t row) const {
  const auto* found = find(column);
  const bool whole = found != nullptr && found->values.index() == 0;
  return whole ? static_cast<double>(integers(column)[row]) : typed<double>(*this, column)[row];
}

Cell count_cell(double count) {
  if (std::abs(count) < 0x1p53 && count == std::floor(count))
    return static_cast<std::int64_t>(count);
  return count;
}

std::string to_text(const Cell& cell) {
  if (const auto* real = std::get_if<double>(&cell); real != nullptr && std::isnan(*real))
    return "";
  return std::visit([](const auto& value) { return fmt::format("{}", value); }, cell);
}

}  // namespace dxrun
