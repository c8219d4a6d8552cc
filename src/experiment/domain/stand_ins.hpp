#pragma once

#include "base/files.hpp"
#include "config/options.hpp"

namespace dxrun {

// What takes the place of a shipped domain's data or weights where those have not been fetched.
struct StandIns {
  std::string note;  // empty where nothing stands in
  std::optional<fs::path> data_file;
  std::size_t train_per_class = 0;
  bool replace_weights = false;  // by models trained here
};

// Stand-ins replace what is absent altogether. Where only some files are missing, that is an error.
StandIns choose_stand_ins(Options& table, bool data_missing, bool weights_missing);

}  // namespace dxrun
