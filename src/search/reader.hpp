#pragma once

#include <functional>

#include "backend/evaluator.hpp"
#include "coverage/suite.hpp"
#include "input/dataset.hpp"
#include "search/neuron_map.hpp"
#include "search/oracle.hpp"

namespace dxrun {

// What one slot of an evaluator computed in its last forward pass.
struct Reader {
  Readout& readout;
  const Models& models;
  std::size_t slot;

  std::vector<float> values_of(int model, TensorId tensor) const;
  void scores(std::vector<Scores>& out) const;
  // The name of the first layer that holds NaN or infinity, before or after its activation. Empty
  // if none does.
  std::string first_bad_layer(int model) const;
  void activations(int model, const NeuronMap& map, Activations& out) const;
  // With `revive`, a ReLU that is off is raised by its pre-activation.
  Term term(int model, const NeuronMap& map, NeuronTerm of, bool revive) const;
};

// A row's true class, or -1 where it has none or the model gives no classes.
inline int class_label(const Model& model, const Dataset& data, std::size_t row) {
  return model.graph.output().has_classes() ? data.label(row) : -1;
}

// Runs `count` inputs through the models in full batches, and visits them in order.
void evaluate_all(Evaluator& evaluator, const Models& models, std::size_t count,
                  const std::function<void(std::size_t, std::span<float>)>& fill,
                  const std::function<void(std::size_t, const Reader&)>& visit);

}  // namespace dxrun
