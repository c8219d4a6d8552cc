// What the studies of criteria share.
#pragma once

#include "experiment/study.hpp"
#include "study/analysis/statistics.hpp"

namespace dxrun {

// A criterion that needs no profile, on the usual neurons.
CriterionSetup control(Value options);

// With the controls of these names at the end, where the measures lack them.
std::vector<Measure> with_controls(std::vector<Measure> measures,
                                   const std::vector<std::string>& names);

// An option that lists some of the `choices`, as their indices.
std::vector<std::size_t> read_choices(Options& study, const std::string& key,
                                      const std::vector<std::string>& choices,
                                      const std::vector<std::string>& usual, std::string_view help);

// For Study::defaults: no search, and as measures the criteria whose items single inputs cover.
Value seeds_and_usual_measures(const Domain& domain);

// For Study::prepare. A study finds its controls by their labels.
void require_true_controls(const Experiment& experiment, Options& study);

// Whether a plug-in of that name is what published claims about coverage mean. Those that are made
// of the model's doubt, or of the labels, are not.
bool counts_as_coverage(const std::string& criterion);
// The same for the arm's measure with that label.
bool is_coverage(const Arm& arm, const std::string& label);

std::size_t classes_in(const Model& model);

// What each input means to a criterion. Nothing where its activations are not finite.
using Observations = std::vector<std::optional<Observation>>;

// A model and the inputs that a job shows it. The job is served as they go.
struct ModelInputs {
  Engine& engine;
  const std::shared_ptr<const Model>& model;
  const Dataset& inputs;
  JobInput& job;
  bool hides_labels = false;  // from the criteria

  // These two take the engine's evaluator, unless they are given another.
  void for_each(const std::function<void(const Reader&)>& visit, Evaluator* other = nullptr) const;
  std::vector<Scores> logits(Evaluator* other = nullptr) const;
  // Gives take() the observations of each criterion, in order. They share one pass as far as memory
  // allows. `also` may read more from that pass, and has seen all inputs before take() is called.
  void observe(std::span<const CriterionSetup> setups,
               const std::function<void(std::size_t criterion, Observations)>& take,
               std::function<void(const Reader&)> also = {}) const;
};

// Collective. Where a model's passes go into the cache, all ranks make those over these inputs now.
// The jobs that then look at all of them need none.
void observe_ahead(StudyContext& context, const std::shared_ptr<const Model>& model,
                   const Dataset& inputs, std::span<const Measure> measures,
                   const NeuronChoice& further = {.layers = {{"logits"}}});

// The CPU time that `work` would take on `count` things. It is tried on ever more of them, from
// `least`, until that takes long enough to measure.
double seconds_for(std::size_t count, std::size_t least,
                   const std::function<void(std::size_t)>& work);

// The class for each input, or -1 where the logits are not finite.
std::vector<int> classes_of(std::span<const Scores> logits);
// The doubt on each, or NaN.
Sample doubts_of(std::span<const Scores> logits);

// For sentences: a model's name, with the arm's label where it has one.
std::string subject_name(const std::string& model, const Row& arm);
// For the hint `keys`: the first columns, up to and including this one.
std::string columns_up_to(const Table& table, std::string_view last);
// The table that a report opens with.
Table answer_table(const std::vector<std::string>& sentences);
// "a, b and c".
std::string listed(std::vector<std::string> names);

}  // namespace dxrun
