#include "app/render.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <sstream>

#include <boost/json.hpp>
#include <boost/property_tree/xml_parser.hpp>
#include <fmt/format.h>

#include "app/latex.hpp"
#include "app/terminal/text_table.hpp"
#include "base/error.hpp"
#include "base/ranges.hpp"
#include "base/text.hpp"
#include "config/encoding.hpp"
#include "study/tables/checks.hpp"

namespace dxrun {
namespace {

// Four significant digits, but every digit before the point.
std::string rounded(const Cell& cell) {
  const auto* real = std::get_if<double>(&cell);
  if (real == nullptr || !std::isfinite(*real)) return to_text(cell);
  return std::abs(*real) >= 1000 ? fmt::format("{:.0f}", *real) : fmt::format("{:.4g}", *real);
}

std::string markdown_escaped(std::string_view text) {
  std::string out;
  for (const char letter : text) {
    if (std::string_view{"|\\*<>[]"}.find(letter) != std::string_view::npos) out += '\\';
    out += letter == '\n' ? ' ' : letter;
  }
  return out;
}

std::string as_markdown(const Table& table) {
  auto [title, lines, numeric, bold] = grid_of(table);
  for (auto& line : lines) std::ranges::transform(line, line.begin(), markdown_escaped);
  auto& rule = *lines.emplace(lines.begin() + 1);
  for (const bool right : numeric) rule.emplace_back(right ? "---:" : "---");
  std::string out = table.title.empty() ? "" : "**" + markdown_escaped(table.title) + "**\n\n";
  for (const auto& line : lines) out += "| " + join(line, " | ") + " |\n";
  for (const auto& note : table.notes) out += "\n" + markdown_escaped(note) + "\n";
  return out;
}

// A spreadsheet would run text that starts like a formula. One number is harmless. Several get a
// space, which no program that splits them minds.
std::string guard_against_formula(const std::string& text) {
  if (text.find_first_of("=+-@\t\r") != 0) return "";
  if (text.find_first_not_of("0123456789+-.e |") != std::string::npos) return "'";
  char* end = nullptr;
  std::strtod(text.c_str(), &end);
  return *end == '\0' ? "" : (*end == ' ' ? " " : "'");
}

std::string as_csv(const Table& table) {
  auto out = csv_line(to_vector(table.columns, [](const Column& one) { return Cell{one.name}; }));
  for (std::size_t row = 0; row < table.rows(); ++row)
    out += csv_line(to_vector(table.columns, [&](const Column& one) { return one.at(row); }));
  return out;
}

bool holds_checks(const Table& table) { return contains(table.hints, "checks", &Field::name); }

boost::json::value json_of(const Cell& cell) {
  if (const auto* real = std::get_if<double>(&cell); real != nullptr && !std::isfinite(*real))
    return nullptr;
  return std::visit([](const auto& value) { return boost::json::value_from(value); }, cell);
}

// XML 1.0 cannot hold them, not even escaped.
std::string without_controls(std::string text) {
  std::ranges::replace_if(text, [](unsigned char letter) { return letter < ' '; }, ' ');
  return text;
}

std::string as_json(std::span<const Table> tables, const std::string& stand_in_note) {
  boost::json::object document;
  if (std::ranges::any_of(tables, holds_checks))
    document["verdict"] = overall_verdict(checks_in(tables));
  if (!stand_in_note.empty()) document["stand_in"] = stand_in_note;
  auto& by_name = document["tables"].emplace_object();
  for (const auto& table : tables) {
    boost::json::array rows;
    for (std::size_t row = 0; row < table.rows(); ++row) {
      auto& cells = rows.emplace_back(boost::json::object{}).as_object();
      for (const auto& column : table.columns) cells[column.name] = json_of(column.at(row));
    }
    by_name[table.name] = {{"title", table.title},
                           {"notes", boost::json::value_from(table.notes)},
                           {"rows", std::move(rows)}};
  }
  return boost::json::serialize(document) + "\n";
}

// Each check is a test case.
std::string as_junit(std::span<const Table> tables, const std::string& stand_in_note) {
  namespace tree = boost::property_tree;
  if (std::ranges::none_of(tables, holds_checks))
    throw InputError{"--format junit needs a table of checks, as the study gate makes"};
  const auto checks = checks_in(tables);
  tree::ptree document;
  auto& suite = document.add("testsuites.testsuite", "");
  suite.put("<xmlattr>.name", "dxrun");
  suite.put("<xmlattr>.tests", checks.size());
  const auto count = [&](const char* verdict) {
    return std::ranges::count(checks, verdict, &Check::verdict);
  };
  suite.put("<xmlattr>.failures", count("fail") + count("undecided"));
  suite.put("<xmlattr>.skipped", count("skipped"));
  suite.put("<xmlattr>.errors", 0);
  for (const auto& [table, name, verdict, reason] : checks) {
    auto& test = suite.add("testcase", "");
    test.put("<xmlattr>.classname", table);
    test.put("<xmlattr>.name", without_controls(name));
    if (verdict == "pass") continue;
    // Some CI systems show the attribute, and others the text.
    auto& outcome =
        test.add(verdict == "skipped" ? "skipped" : "failure", without_controls(reason));
    if (verdict != "skipped") outcome.put("<xmlattr>.type", verdict);
    outcome.put("<xmlattr>.message", without_controls(reason));
  }
  std::vector<std::string> lines;
  if (!stand_in_note.empty()) lines.push_back(stand_in_note);
  for (const auto& table : tables) {
    if (table.name == "answer")
      std::ranges::copy(table.texts("sentence"), std::back_inserter(lines));
  }
  if (!lines.empty()) suite.put("system-out", join(to_vector(lines, without_controls), "\n"));
  std::ostringstream text;
  tree::write_xml(text, document, tree::xml_writer_make_settings<std::string>(' ', 2));
  return text.str();
}

// A wide table is split, and a published value and its verdict would mean little away from ours.
std::vector<const Column*> in_printed_order(const Table& table) {
  auto columns = to_vector(table.columns, [](const Column& column) { return &column; });
  for (const auto& compared : hinted_columns(table, "compared")) {
    const auto ours = std::ranges::find(columns, table.find(compared));
    if (ours == columns.end()) continue;
    std::stable_partition(ours + 1, columns.end(), [](const Column* column) {
      return column->name == "published" || column->name == "verdict";
    });
  }
  return columns;
}

}  // namespace

std::vector<std::string> hinted_columns(const Table& table, const std::string& hint) {
  const auto found = std::ranges::find(table.hints, hint, &Field::name);
  return found == table.hints.end() ? std::vector<std::string>{}
                                    : split(to_text(found->value), '\n');
}

CellGrid grid_of(const Table& table) {
  CellGrid grid{table.title};
  grid.lines.resize(table.rows() + 1);
  // The columns that hold a column's range or interval.
  const auto ends_of = [&](const std::string& name) -> std::vector<std::string> {
    for (const auto& [low, high] : {std::pair{"_min", "_max"}, std::pair{"_low", "_high"}}) {
      if (table.find(name) != nullptr && table.find(name + low) != nullptr &&
          table.find(name + high) != nullptr)
        return {name + low, name + high};
    }
    return {};
  };
  for (const auto* printed : in_printed_order(table)) {
    const auto& column = *printed;
    const auto& name = column.name;
    if (contains(ends_of(name.substr(0, name.rfind('_'))), name)) continue;
    const auto ends = ends_of(name);
    grid.numeric.push_back(!std::holds_alternative<std::vector<std::string>>(column.values));
    grid.lines[0].push_back(name);
    for (std::size_t row = 0; row < table.rows(); ++row) {
      auto& text = grid.lines[row + 1].emplace_back(rounded(column.at(row)));
      if (ends.empty()) continue;
      const auto low = rounded(table.find(ends[0])->at(row));
      const auto high = rounded(table.find(ends[1])->at(row));
      if (low != high)
        text += fmt::format(" ({}{}{})", low, low.starts_with('-') ? " to " : "-", high);
    }
  }
  return grid;
}

std::string csv_line(std::span<const Cell> cells) {
  std::vector<std::string> fields;
  for (const auto& cell : cells) {
    auto text = to_text(cell);
    if (std::holds_alternative<std::string>(cell)) text.insert(0, guard_against_formula(text));
    const bool quote = text.find_first_of(",\"\n\r") != std::string::npos;
    fields.push_back(quote ? '"' + join(split(text, '"'), "\"\"") + '"' : text);
  }
  return join(fields, ",") + "\n";
}

std::string render(const Table& table, const std::string& format) {
  if (format == "csv") return as_csv(table);
  if (format == "markdown") return as_markdown(table);
  return format == "latex" ? as_latex(std::array{grid_of(table)}, table.name, table.notes)
                           : as_text(table);
}

std::vector<Table> without_details(std::vector<Table> tables) {
  std::erase_if(tables,
                [](const Table& table) { return contains(table.hints, "detail", &Field::name); });
  return tables;
}

void print_tables(std::span<const Table> tables, const std::string& format,
                  const std::string& stand_in_note) {
  if (is_for_programs(format))
    return fmt::print("{}", (format == "json" ? as_json : as_junit)(tables, stand_in_note));
  for (bool first = true; auto table : tables) {
    if (!std::exchange(first, false)) fmt::print("\n");
    std::erase(table.notes, stand_in_note);
    if (!stand_in_note.empty()) {
      if (format == "csv") {
        table.columns.push_back({"stand_in", std::vector(table.rows(), stand_in_note)});
      } else {
        table.title = stand_in_note + (format == "text" ? "\n" : " ") + table.title;
      }
    }
    fmt::print("{}", render(table, format));
  }
}

}  // namespace dxrun
