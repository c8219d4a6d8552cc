#pragma once

#include <optional>

#include "coverage/neurons.hpp"
#include "model/graph.hpp"
#include "search/encoder.hpp"

namespace dxrun {

// What a neuron is. The default is DeepXplore's.
struct NeuronChoice {
  enum class Tokens : std::uint8_t { kMean, kFirst, kLast };

  bool elements = false;  // otherwise a channel's mean
  bool before_activation = false;
  bool dense = true;
  LayerChoice layers{{"all"}};
  Tokens tokens = Tokens::kMean;
  // Whether classifier_input() is a layer even if `layers` does not ask for "last_hidden".
  bool with_classifier_input = false;
  // Where there is one, its outputs are the only neurons.
  std::shared_ptr<const Encoder> encoder;

  // Reads a [neurons] table, and checks it against the models.
  static NeuronChoice read(Options& options, const Models& models);
  std::string text() const;
};

// Where a model's neurons lie in its graph.
struct NeuronMap {
  static constexpr int kMean = -1;
  static constexpr int kEach = -2;

  explicit NeuronMap(const Graph& graph, const NeuronChoice& choice = {});

  NeuronLayout layout;
  std::vector<Layer> sources;  // by layer of the layout
  // By layer, which of a channel's elements make a neuron: kMean, kEach, or the index of one token.
  std::vector<int> elements;
  bool hashes_input = false;
  std::shared_ptr<const Encoder> encoder;  // with it, there are no sources
};

// The vector that the final dense layer reads, where no layer of the graph holds it. In a vision
// transformer, that is the first token after the last norm.
std::optional<TensorId> classifier_input(const Graph& graph);

std::vector<NeuronLayout> layouts_of(const Models& models, const NeuronChoice& choice);

}  // namespace dxrun
