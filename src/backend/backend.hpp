#pragma once

#include <string>

#include "backend/evaluator.hpp"
#include "backend/training.hpp"

namespace dxrun {

// A way to run and train graphs. Each is one object that lives as long as the program.
class Backend {
 public:
  virtual ~Backend() = default;

  virtual std::string name() const = 0;
  // Why it cannot run a model; empty if it can.
  virtual std::string obstacle(const Model& model) const = 0;
  // The same for several, with the name of the first that it cannot run.
  std::string obstacle_among(const Models& models) const;
  // Throws an InputError for what shows only when the models are opened.
  virtual void require_runnable(const Models& /*models*/) const {}

  // All that decides the bits of its passes, and of the weights that it trains, beyond the build.
  // They go into cache keys and a run's identity. Both throw an InputError for a wrong setting.
  virtual std::string identity() const = 0;
  virtual std::string training_identity(const Graph& graph) const = 0;
  // For a result's attributes.
  virtual std::string device() const { return "cpu"; }
  virtual std::string instruction_set() const { return ""; }

  // Whether answers come from the models' own files, and not from dxrun's reading of them.
  virtual bool runs_files() const { return false; }

  // The slots of its evaluators.
  virtual std::size_t batch_size(const Models& models) const = 0;
  // The same back end with that many. Warns where it has no choice.
  virtual const Backend& with_batch_size(std::size_t slots) const = 0;
  // Whether a search has the same bits whichever searches share its batch.
  virtual bool is_batch_invariant() const = 0;
  // How many evaluators a rank can afford to keep for later use.
  virtual std::size_t evaluators_kept() const = 0;

  virtual std::unique_ptr<Evaluator> make_evaluator(const Models& models) const = 0;
  virtual std::unique_ptr<Learner> make_learner(const Graph& graph, double learning_rate) const = 0;

  // How many consecutive ones of a round's `searches` must be batched together and with no others,
  // so that their bits do not depend on the number of ranks.
  std::size_t group_size(const Models& models, std::size_t searches) const;
};

const Backend& lanes_backend();
const Backend& torch_backend();
const Backend& onnxruntime_backend();
const Backend& python_backend();

// What --backend takes: "auto", and each back end's name.
std::vector<std::string> backend_choices();

// "auto" takes the first that can run every model: a rule on the graphs, never a timing. Throws an
// InputError where the one that is asked for cannot.
const Backend& choose_backend(const std::string& request, const Models& models);

// For a domain's own models, whichever back end then runs them.
const Backend& choose_trainer(const Graph& graph);

// Moves the torch back end of this process to a GPU. Throws an InputError where there is none.
void use_cuda(int local_rank);

}  // namespace dxrun
