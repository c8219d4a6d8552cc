#pragma once

#include "engine/engine.hpp"
#include "study/experiment.hpp"

namespace dxrun {

// What a study works with. All ranks run the study, and every call on these is collective.
struct Lab {
  const Experiment& experiment;
  const World& world;
  Engine& engine;
  ProgressListener listener;
};

// A kind of experiment: it runs stages of trials and turns their outcomes into tables.
class Study {
 public:
  virtual ~Study() = default;

  // Loads what else it needs and checks that the arms suit it, before any work.
  virtual void prepare(Experiment& /*experiment*/, Options& /*options*/) const {}
  virtual std::vector<Table> run(Lab& lab) const = 0;
};

const Registry<Study>& studies();

}  // namespace dxrun
