#include <algorithm>

#include <fmt/format.h>

#include "app/commands.hpp"
#include "app/render.hpp"
#include "base/text.hpp"
#include "store/result_reader.hpp"

namespace dxrun {

int show_command(const Arguments& arguments) {
  const ResultReader result{arguments.subject};
  auto tables = result.study_tables();
  if (!arguments.table.empty()) {
    std::vector<std::string> names{"models",      "trials", "coverage", "layers",  "guide",
                                   "calibration", "data",   "curve",    "findings"};
    const bool standard = std::ranges::count(names, arguments.table) > 0;
    for (const auto& table : tables) names.push_back(table.name);
    if (std::ranges::count(names, arguments.table) == 0) {
      throw InputError{fmt::format("{} has no table \"{}\"; {}", arguments.subject, arguments.table,
                                   suggest(arguments.table, names))};
    }
    tables = {result.table((standard ? "/" : "/tables/") + arguments.table)};
  } else {
    tables = without_details(std::move(tables));
  }
  print_tables(tables, arguments.format, result.attribute("stand_in_note"));
  return kExitDone;
}

}  // namespace dxrun
