#include <fmt/format.h>

#include "app/commands.hpp"
#include "experiment/plug_ins.hpp"
#include "study/registry.hpp"

namespace dxrun {

int list_command(const Arguments& /*arguments*/) {
  fmt::print("Defaults are the plug-ins' own; a domain's [defaults] or a mode may change them.\n");
  for (const auto& plug_in : describe_plug_ins(studies())) {
    fmt::print("\n{} {}: {}\n", plug_in.kind, plug_in.name, plug_in.summary);
    for (const auto& option : plug_in.options) {
      fmt::print("  {:<24} {}\n", option.key + (option.value.empty() ? "" : " = " + option.value),
                 option.text);
    }
  }
  return kExitDone;
}

}  // namespace dxrun
