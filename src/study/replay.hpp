#pragma once

#include "config/value.hpp"
#include "model/graph.hpp"
#include "store/result_reader.hpp"

namespace dxrun {

// A new model, in the place of one of a result's. It takes over that one's preprocessing.
struct ReplacementModel {
  fs::path file;
  std::string replaces;  // by name; the last model where it is empty
  Value keys;            // of a [[models]] table, which take precedence
};

struct Replayed {
  std::size_t finding = 0;  // its row in /findings
  std::size_t trial = 0;
  std::uint32_t seed = 0;
  std::uint32_t step = 0;
  bool fires = false;
  // Whether a replacement gives the seed its label or the old answer. It is absent where the seed
  // has no label, and the old model's file is gone.
  std::optional<bool> keeps_seed = true;
};

struct ReplayReport {
  std::vector<Replayed> findings;
  std::string backend;
  std::shared_ptr<const Model> replacement;  // under the name of the model that it replaces
};

// Runs every confirmed finding through its trial's models again. It needs no data set; weight
// files must be at hand and unchanged. "auto" is the result's own back end, where that will do.
//
// With a replacement, only the trials that it is part of count, and their oracles lose their
// margin: a finding is not fixed by a model that is still wrong, and only less sure. Nor is it
// fixed by a model that has lost the seed itself, as a constant one has.
ReplayReport replay_findings(const ResultReader& result, const std::string& backend_request,
                             const std::optional<ReplacementModel>& replacement = {});

}  // namespace dxrun
