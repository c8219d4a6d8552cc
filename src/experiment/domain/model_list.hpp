#pragma once

#include <map>

#include "experiment/domain/stand_ins.hpp"
#include "model/entry.hpp"

namespace dxrun {

// A model that is another one at a reduced precision.
struct ModelCopy {
  std::string name;
  std::size_t source = 0;
  std::string precision;
};
using ModelCopies = std::map<std::size_t, ModelCopy>;  // by model

struct ModelList {
  Models models;
  ModelCopies copies;
  int classes = 0;  // 0 where the first model could not be read
  StandIns stand_ins;
};

// The domain's [[models]], and its [stand_in], which decides whether their weights are read.
ModelList read_models(Options& domain, const InputSpace& space, const Catalogue& catalogue,
                      bool data_missing);

void make_copies(const ModelCopies& copies, Models& models);

}  // namespace dxrun
