#pragma once

#include "config/options.hpp"

namespace dxrun {

struct PlugInHelp {
  std::string kind;
  std::string name;
  std::string summary;
  std::vector<OptionHelp> options;
};

// Every registered plug-in, with the defaults that its code has.
std::vector<PlugInHelp> describe_plug_ins();

// A domain's defaults may be for plug-ins that a run does not use, and are checked all the same.
void check_defaults(const Value& defaults, Problems& problems);

}  // namespace dxrun
