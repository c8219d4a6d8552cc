#pragma once

#include "config/plug_in.hpp"

namespace dxrun {

class Study;
// The studies lie above this folder, so the caller passes their table.
using Studies = Registry<Study>;

struct PlugInHelp {
  std::string kind;
  std::string name;
  std::string summary;
  std::vector<OptionHelp> options;
};

// Every registered plug-in, with the defaults that its code has.
std::vector<PlugInHelp> describe_plug_ins(const Studies& studies);

// A domain's defaults may be for plug-ins that a run does not use, and are checked all the same.
void check_defaults(const Value& defaults, const Studies& studies, Problems& problems);

}  // namespace dxrun
