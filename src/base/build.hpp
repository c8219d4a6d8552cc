#pragma once

#include <string_view>

namespace dxrun {

struct Build {
  std::string_view version;
  std::string_view commit;
  std::string_view source_hash;  // all sources and the toolchain
  std::string_view
      trainer_hash;  // only what decides trained weights, so other edits keep the cache
  std::string_view torch_version;
  std::string_view source_folder;
  std::string_view binary_folder;
  std::string_view prefixes;  // colon-separated: where the build found its libraries
  std::string_view python;
};

const Build& build();

}  // namespace dxrun
