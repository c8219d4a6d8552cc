#include "study/replay.hpp"

#include <fmt/format.h>

#include "app/setup.hpp"

namespace dxrun {

int replay_command(const Arguments& arguments) {
  const ResultReader result{arguments.subject};
  auto asked = arguments;
  if (asked.backend == "auto" && asked.device == "cpu") asked.backend = result.attribute("backend");
  const auto backend = use_device(asked, 0);
  const auto report = replay_findings(result, backend);
  if (const auto note = result.attribute("stand_in_note"); !note.empty()) fmt::print("{}\n", note);
  for (const auto& failure : report.failures) fmt::print("{}\n", failure);
  fmt::print("{} of {} confirmed findings replay\n", report.replayed - report.failures.size(),
             report.replayed);
  if (!report.failures.empty() &&
      (backend != result.attribute("backend") || asked.device != result.attribute("device"))) {
    fmt::print(
        "They were found on back end {} and device {}. Another adds in another order, and so "
        "rounds differently, most of all in fp16, bf16 and int8 models.\n",
        result.attribute("backend"), result.attribute("device"));
  }
  return report.failures.empty() ? kExitDone : kExitFailed;
}

}  // namespace dxrun
