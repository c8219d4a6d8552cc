#include "study/replay.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "app/render.hpp"
#include "app/setup.hpp"
#include "app/terminal/wrap.hpp"
#include "base/ranges.hpp"
#include "config/python_class.hpp"
#include "config/toml.hpp"

namespace dxrun {
namespace {

struct FixVerdict {
  std::string verdict;
  std::string reason;
};

FixVerdict verdict_on_fix(const Replayed& one) {
  if (one.fires) return {"fail", "still fails"};
  if (!one.keeps_seed)
    return {"undecided", "its seed has no label, and the old model's file is gone"};
  if (!*one.keeps_seed) return {"fail", "its seed now gets neither its label nor its old answer"};
  return {"pass", "fixed"};
}

int replay_against(const ResultReader& result, const Arguments& arguments,
                   const std::string& backend) {
  ReplacementModel replacement{arguments.against, arguments.replaced};
  for (const auto& text : arguments.settings) {
    const auto [key, value] = parse_setting(text);
    replacement.keys.put_path(key, value);
  }
  const auto report = replay_findings(result, backend, replacement);
  const auto verdicts = to_vector(report.findings, verdict_on_fix);
  const auto count = [&](const char* verdict) {
    return std::ranges::count(verdicts, verdict, &FixVerdict::verdict);
  };
  Table table{"regression",
              fmt::format("{} in the place of {}, on back end {}", arguments.against,
                          report.replacement->name, report.backend),
              {fmt::format("Of {} confirmed findings, {} are fixed and {} still fail.",
                           report.findings.size(), count("pass"), count("fail"))}};
  if (count("undecided") > 0) {
    table.notes.push_back(fmt::format(
        "{} are undecided, since the new model may have lost their seeds. Put the old model's file "
        "back, or beside the result.",
        count("undecided")));
  }
  table.hints = {{"checks", "finding"}};
  for (const auto& one : report.findings) {
    const auto [verdict, reason] = verdict_on_fix(one);
    table.add({{"finding", one.finding},
               {"trial", one.trial},
               {"seed", one.seed},
               {"step", one.step},
               {"verdict", verdict},
               {"reason", reason}});
  }
  print_tables({&table, 1}, arguments.format, result.attribute("stand_in_note"));
  return count("pass") == std::ssize(verdicts) ? kExitDone : kExitNotPassed;
}

}  // namespace

int replay_command(const Arguments& arguments) {
  const ResultReader result{arguments.subject};
  if (!arguments.run_python) run_only_python_files({arguments.against});
  const auto backend = use_device(arguments, 0);
  if (!arguments.against.empty()) return replay_against(result, arguments, backend);
  const auto report = replay_findings(result, backend);
  if (const auto note = result.attribute("stand_in_note"); !note.empty()) print_note(stdout, note);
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
    print_note(
        stdout,
        fmt::format(
            "They were found on back end {} and device {}. Another adds in another order, and so "
            "rounds differently, most of all in fp16, bf16 and int8 models.",
            result.attribute("backend"), result.attribute("device")));
  }
  return kExitFailed;
}

}  // namespace dxrun
