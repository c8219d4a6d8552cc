#include "study/replay.hpp"

#include <fmt/format.h>

#include "app/commands.hpp"

namespace dxrun {

int replay_command(const Arguments& arguments) {
  const ResultReader result{arguments.subject};
  const auto report = replay_findings(
      result, arguments.backend == "auto" ? result.attribute("backend") : arguments.backend);
  if (const auto note = result.attribute("stand_in_note"); !note.empty()) fmt::print("{}\n", note);
  for (const auto& failure : report.failures) fmt::print("{}\n", failure);
  fmt::print("{} of {} confirmed findings replay\n", report.replayed - report.failures.size(),
             report.replayed);
  return report.failures.empty() ? kExitDone : kExitFailed;
}

}  // namespace dxrun
