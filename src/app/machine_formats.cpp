#include "app/machine_formats.hpp"

#include <algorithm>
#include <cmath>
#include <sstream>

#include <boost/json.hpp>
#include <boost/property_tree/xml_parser.hpp>

#include "base/error.hpp"
#include "study/tables/checks.hpp"

namespace dxrun {
namespace {

bool holds_checks(const Table& table) {
  return std::ranges::count(table.hints, "checks", &Field::name) > 0;
}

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

}  // namespace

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

std::string as_junit(std::span<const Table> tables, const std::string& stand_in_note) {
  namespace tree = boost::property_tree;
  if (std::ranges::none_of(tables, holds_checks))
    throw InputError{"--format junit needs a table of checks, as the study gate makes"};
  const auto checks = checks_in(tables);
  tree::ptree document;
  auto& suite = document.add("testsuites.testsuite", "");
  suite.put("<xmlattr>.name", "dxrun");
  suite.put("<xmlattr>.tests", checks.size());
  suite.put("<xmlattr>.failures",
            std::ssize(checks) - std::ranges::count(checks, "pass", &Check::verdict));
  suite.put("<xmlattr>.errors", 0);
  for (const auto& [table, name, verdict, reason] : checks) {
    auto& test = suite.add("testcase", "");
    test.put("<xmlattr>.classname", table);
    test.put("<xmlattr>.name", without_controls(name));
    if (verdict == "pass") continue;
    test.put("failure.<xmlattr>.type", verdict);
    test.put("failure.<xmlattr>.message", without_controls(reason));
  }
  if (!stand_in_note.empty()) suite.put("system-out", without_controls(stand_in_note));
  std::ostringstream text;
  tree::write_xml(text, document, tree::xml_writer_make_settings<std::string>(' ', 2));
  return text.str();
}

}  // namespace dxrun
