#pragma once

#include "engine/engine.hpp"
#include "experiment/experiment.hpp"

namespace dxrun {

// What a study works with. All ranks run the study, and every call on these is collective.
struct StudyContext {
  const Experiment& experiment;
  WorkQueue& queue;
  Engine& engine;

  const Backend& backend() const { return engine.batchers().backend(); }
};

// What a study does beyond running each arm once in each repetition, for `dxrun check`.
struct Workload {
  struct Training {
    std::size_t model = 0;  // of the domain
    double images = 0;      // over all epochs and jobs
  };

  double searches = 1;  // as a multiple of that
  std::vector<Training> training;
};

// What a study's own analyses of one arm are expected to take.
struct AnalysisCost {
  double seconds = 0;  // of one core
  double table_bytes = 0;
};

// A kind of experiment: it runs stages of trials and turns their outcomes into tables.
class Study {
 public:
  virtual ~Study() = default;

  // Loads what else it needs and checks that the arms suit it, before any work.
  virtual void prepare(Experiment& /*experiment*/, Options& /*options*/) const {}
  // Keys of an arm that apply where the experiment does not give them.
  virtual Value defaults(const Domain& /*domain*/) const { return {}; }
  // The one that "auto" takes if it can run the models.
  virtual const Backend* preferred_backend() const { return nullptr; }
  // Of the files that its own options name.
  virtual std::string content_hash() const { return ""; }
  // Whether it sets each trial's guide weight, or the rate of a placebo, itself.
  virtual bool adjusts_guides() const { return false; }
  // How many models each trial has, where the study makes them itself.
  virtual std::optional<std::size_t> voters() const { return std::nullopt; }
  // Whether it looks at the findings' inputs, beyond what its measures do.
  virtual bool reads_inputs() const { return true; }
  // Whether it needs more of a search than a result file keeps.
  virtual bool reads_raw_inputs() const { return false; }
  virtual Workload workload(const Experiment& /*experiment*/) const { return {}; }
  // Tries its analyses on some seeds of an arm's trial, in which `findings` are expected.
  virtual AnalysisCost try_analyses(StudyContext& /*context*/, const Trial& /*trial*/,
                                    double /*findings*/, JobInput& /*job*/) const {
    return {};
  }
  virtual std::vector<Table> run(StudyContext& context) const = 0;
};

}  // namespace dxrun
