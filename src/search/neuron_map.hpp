#pragma once

#include "coverage/neurons.hpp"
#include "model/graph.hpp"

namespace dxrun {

// What a neuron is. The default is DeepXplore's.
struct NeuronChoice {
  bool elements = false;  // otherwise a channel's mean
  bool before_activation = false;
  bool dense = true;
  LayerChoice layers{{"all"}};

  // Reads a [neurons] table, and checks it against the models.
  static NeuronChoice read(Options& options, const Models& models);
  std::string text() const;
};

// Where a model's neurons lie in its graph.
struct NeuronMap {
  explicit NeuronMap(const Graph& graph, const NeuronChoice& choice = {});

  NeuronLayout layout;
  std::vector<Layer> sources;  // by layer of the layout
  bool elements = false;
  bool hashes_input = false;
};

std::vector<NeuronLayout> layouts_of(const Models& models, const NeuronChoice& choice);

}  // namespace dxrun
