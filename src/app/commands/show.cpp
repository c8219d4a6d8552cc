#include <algorithm>

#include <fmt/format.h>

#include "app/commands.hpp"
#include "app/render.hpp"
#include "app/terminal/wrap.hpp"
#include "base/text.hpp"
#include "engine/recording/recording.hpp"
#include "store/journal.hpp"
#include "store/result_reader.hpp"

namespace dxrun {

int show_command(const Arguments& arguments) {
  const bool named = arguments.subject.ends_with(".journal");
  const auto journal = named ? fs::path{arguments.subject} : Journal::beside(arguments.subject);
  if (is_present(journal) && (named || !is_present(arguments.subject))) {
    if (!arguments.table.empty() && arguments.table != "trials") {
      throw InputError{arguments.subject + " is an unfinished run, whose only table is trials"};
    }
    const auto table = unfinished_trials(journal);
    if (arguments.format == "csv") print_note(stderr, table.title);
    print_tables({&table, 1}, arguments.format, "");
    return kExitDone;
  }
  if (is_present(journal))
    fmt::print(stderr, "{} holds an unfinished run that will replace this one.\n",
               journal.string());
  const ResultReader result{arguments.subject};
  auto tables = result.study_tables();
  if (!arguments.table.empty()) {
    // A study's table goes by its bare name too, unless a standard one has that.
    const auto paths = result.table_paths();
    const auto asked = arguments.table.substr(arguments.table.starts_with('/') ? 1 : 0);
    auto path = std::ranges::find(paths, "/" + asked);
    if (path == paths.end()) path = std::ranges::find(paths, "/tables/" + asked);
    if (path == paths.end()) {
      std::vector<std::string> names;
      for (const auto& known : paths)
        names.push_back(known.substr(known.starts_with("/tables/") ? 8 : 1));
      throw InputError{"{} has no table \"{}\"; {}", arguments.subject, arguments.table,
                       suggest(asked, names)};
    }
    tables = {result.table(*path)};
  } else if (!is_for_programs(arguments.format)) {
    tables = without_details(std::move(tables));
  }
  print_tables(tables, arguments.format, result.attribute("stand_in_note"));
  return kExitDone;
}

}  // namespace dxrun
