#include <fmt/format.h>

#include "app/commands.hpp"
#include "app/terminal/wrap.hpp"
#include "experiment/plug_ins.hpp"
#include "study/registry.hpp"

namespace dxrun {
namespace {

std::string option_lines(const std::string& setting, const std::string& meaning) {
  constexpr std::size_t kMeaningColumn = 27;
  const auto line = fmt::format("  {:<{}} {}", setting, kMeaningColumn - 3, meaning);
  if (setting.size() + 3 <= kMeaningColumn || display_width(line) <= kTerminalWidth)
    return wrap_note(line, kMeaningColumn);
  // A long default and its meaning would run into each other, so each starts a line.
  const auto below = std::string(kMeaningColumn, ' ') + meaning;
  return wrap_note("  " + setting, /*indent=*/6) +
         (meaning.empty() ? "" : wrap_note(below, kMeaningColumn));
}

}  // namespace

int list_command(const Arguments& /*arguments*/) {
  fmt::print("Defaults are the plug-ins' own; a domain's [defaults] or a mode may change them.\n");
  for (const auto& plug_in : describe_plug_ins(studies())) {
    const auto heading = fmt::format("{} {}: {}", plug_in.kind, plug_in.name, plug_in.summary);
    fmt::print("\n{}", wrap_note(heading, /*indent=*/4));
    for (const auto& option : plug_in.options) {
      const auto setting = option.key + (option.value.empty() ? "" : " = " + option.value);
      fmt::print("{}", option_lines(setting, option.text));
    }
  }
  return kExitDone;
}

}  // namespace dxrun
