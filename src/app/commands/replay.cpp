#include "study/replay.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "app/render.hpp"
#include "app/setup.hpp"
#include "config/toml.hpp"

namespace dxrun {
namespace {

int replay_against(const ResultReader& result, const Arguments& arguments,
                   const std::string& backend) {
  ReplacementModel replacement{arguments.against, arguments.replaced};
  for (const auto& text : arguments.settings) {
    const auto [key, value] = parse_setting(text);
    replacement.keys.put_path(key, value);
  }
  const auto report = replay_findings(result, backend, replacement);
  const auto failing = std::ranges::count(report.findings, true, &Replayed::fires);
  Table table{
      "regression",
      fmt::format("{} in the place of {}, on back end {}", arguments.against,
                  report.replacement->name, report.backend),
      {fmt::format("Of {} confirmed findings, {} are fixed and {} still fail.",
                   report.findings.size(), std::ssize(report.findings) - failing, failing)}};
  table.hints = {{"checks", "finding"}};
  for (const auto& one : report.findings) {
    table.add({{"finding", one.finding},
               {"trial", one.trial},
               {"seed", one.seed},
               {"step", one.step},
               {"verdict", one.fires ? "fail" : "pass"},
               {"reason", one.fires ? "still fails" : "fixed"}});
  }
  print_tables({&table, 1}, arguments.format, result.attribute("stand_in_note"));
  return failing == 0 ? kExitDone : kExitNotPassed;
}

}  // namespace

int replay_command(const Arguments& arguments) {
  const ResultReader result{arguments.subject};
  const auto backend = use_device(arguments, 0);
  if (!arguments.against.empty()) return replay_against(result, arguments, backend);
  const auto report = replay_findings(result, backend);
  if (const auto note = result.attribute("stand_in_note"); !note.empty()) fmt::print("{}\n", note);
  for (const auto& one : report.findings) {
    if (!one.fires)
      fmt::print("trial {}, seed {}, step {}: the oracle does not fire\n", one.trial, one.seed,
                 one.step);
  }
  const auto holding = std::ranges::count(report.findings, true, &Replayed::fires);
  fmt::print("{} of {} confirmed findings replay\n", holding, report.findings.size());
  if (holding == std::ssize(report.findings)) return kExitDone;
  if (report.backend != result.attribute("backend") ||
      arguments.device != result.attribute("device")) {
    fmt::print(
        "They were found on back end {} and device {}. Another adds in another order, and so "
        "rounds differently, most of all in fp16, bf16 and int8 models.\n",
        result.attribute("backend"), result.attribute("device"));
  }
  return kExitFailed;
}

}  // namespace dxrun
