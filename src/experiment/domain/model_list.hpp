#pragma once

#include <map>

#include "experiment/domain/splits.hpp"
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
  int classes = 0;  // 0 where the first model gives none, or could not be read
  StandIns stand_ins;
  std::vector<std::string> open_questions;
};

// The domain's [[models]], and its [stand_in], which decides whether their weights are read, and
// which data `splits` give.
ModelList read_models(Options& domain, const InputSpace& space, const Catalogue& catalogue,
                      Splits& splits);

void make_copies(const ModelCopies& copies, Models& models);

}  // namespace dxrun
