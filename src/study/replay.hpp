#pragma once

#include "store/result_reader.hpp"

namespace dxrun {

struct ReplayReport {
  std::size_t replayed = 0;
  std::vector<std::string> failures;
};

// Runs every confirmed finding through its trial's models again. It needs no data set; weight
// files must be at hand and unchanged.
ReplayReport replay_findings(const ResultReader& result, const std::string& backend_request);

}  // namespace dxrun
