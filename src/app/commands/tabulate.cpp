// Rounds, writes and tests for dxreport, so that its tables and statistics are those of dxrun. It
// reads a JSON list of items, as analysis/dxreport/program.py sends it, and prints an answer to
// each.
#include <iostream>

#include <boost/json.hpp>
#include <fmt/format.h>

#include "app/commands.hpp"
#include "app/latex.hpp"
#include "app/render.hpp"
#include "study/analysis/statistics.hpp"

namespace dxrun {
namespace {

namespace json = boost::json;

Table table_from_json(const json::value& rows) {
  Table table;
  const auto names = json::value_to<std::vector<std::string>>(rows.at("columns"));
  for (const auto& name : names) table.columns.push_back({name});
  for (const auto& cells : rows.at("data").as_array()) {
    Row row;
    for (const auto& cell : cells.as_array())
      row.emplace_back(names.at(row.size()), json::value_to<Cell>(cell));
    table.add(row);
  }
  return table;
}

std::string latex_from_json(const json::value& request) {
  std::vector<CellGrid> grids;
  for (const auto& part : request.at("parts").as_array()) {
    grids.push_back({json::value_to<std::string>(part.at("title")),
                     json::value_to<decltype(CellGrid::lines)>(part.at("lines")),
                     json::value_to<decltype(CellGrid::numeric)>(part.at("numeric")),
                     json::value_to<decltype(CellGrid::bold)>(part.at("bold"))});
  }
  return as_latex(grids, json::value_to<std::string>(request.at("name")),
                  json::value_to<std::vector<std::string>>(request.at("notes")));
}

json::array test_family(const std::vector<std::pair<Sample, Sample>>& pairs) {
  std::vector<Sample> family;
  for (const auto& [a, b] : pairs) {
    if (a.size() != b.size()) throw InputError{"the samples of a pair differ in length"};
    family.push_back(differences(a, b));
  }
  json::array rows;
  for (const auto& test : paired_tests(family)) {
    const auto& [a, b] = pairs[rows.size()];
    rows.push_back({{"pairs", test.pairs},
                    {"difference", median(family[rows.size()])},
                    {"a12", a12(a, b)},
                    {"p", test.p},
                    {"p_holm", test.p_holm},
                    {"pairs_needed", test.pairs_needed},
                    {"too_few", test.has_too_few_pairs()},
                    {"shown", test.shows(test.side) ? test.side : 0}});
  }
  return rows;
}

json::value answer_request(const std::string& task, const json::value& item) {
  if (task == "round") return json::value_from(grid_of(table_from_json(item)).lines);
  if (task == "csv") return json::value_from(render(table_from_json(item), "csv"));
  if (task == "latex") return json::value_from(latex_from_json(item));
  if (task == "test")
    return test_family(json::value_to<std::vector<std::pair<Sample, Sample>>>(item));
  if (task != "median") throw InputError{"dxrun tabulate has no task " + task};
  const auto sample = json::value_to<Sample>(item);
  const auto [low, high] = median_interval(sample);
  return {median(sample), low, high};
}

}  // namespace

int tabulate_command(const Arguments& arguments) {
  json::parse_options options;
  options.numbers = json::number_precision::precise;
  options.allow_infinity_and_nan = true;
  const auto items = json::parse(std::cin, {}, options);
  json::array answers;
  for (const auto& item : items.as_array())
    answers.push_back(answer_request(arguments.subject, item));
  fmt::print("{}\n", json::serialize(answers));
  return kExitDone;
}

}  // namespace dxrun
