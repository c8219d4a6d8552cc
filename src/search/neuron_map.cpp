#include "search/neuron_map.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "base/text.hpp"

namespace dxrun {
namespace {

using Role = NeuronLayer::Role;

// The convolution, dense layer, pool or softmax that a layer's values come from.
Op origin_of(const Graph& graph, TensorId tensor) {
  return graph[graph[tensor].op == Op::kRelu ? graph[tensor].input : tensor].op;
}

Role role_of(const Graph& graph, TensorId tensor) {
  if (tensor == graph.scores()) return Role::kLogits;
  if (graph[tensor].op == Op::kSoftmax && tensor == graph.last()) return Role::kSoftmax;
  const auto origin = origin_of(graph, tensor);
  return origin == Op::kDense || origin == Op::kSoftmax ? Role::kDense : Role::kSpatial;
}

}  // namespace

NeuronChoice NeuronChoice::read(Options& options, const Models& models) {
  NeuronChoice choice;
  choice.elements = options.choice("unit", "channel", {"channel", "element"},
                                   "what a convolution's neuron is") == "element";
  choice.before_activation = options.choice("activation", "after", {"after", "before"},
                                            "where its value is read") == "before";
  choice.dense = options.flag("dense", true, "count dense layers, logits and softmax too");
  auto layouts = layouts_of(models, choice);
  for (std::size_t model = 0; model < models.size(); ++model) {
    if (layouts[model].size() > 0) continue;
    if (!choice.dense) options.reject("dense", "leaves no neurons in " + models[model]->name);
    choice = {};
    layouts.clear();
    break;
  }
  choice.layers = LayerChoice::read(options, "all", layouts);
  return choice;
}

std::string NeuronChoice::text() const {
  return fmt::format("{} {} {} {}", elements, before_activation, dense, join(layers.names, "\n"));
}

NeuronMap::NeuronMap(const Graph& graph, const NeuronChoice& choice) : elements{choice.elements} {
  NeuronLayout eligible;
  std::vector<Layer> candidates;
  for (auto source : graph.layers()) {
    NeuronLayer layer{.name = source.name, .role = role_of(graph, source.tensor)};
    const auto origin = origin_of(graph, source.tensor);
    if (!choice.dense && layer.role != Role::kSpatial) continue;
    if (choice.before_activation) {
      if (origin != Op::kConv && origin != Op::kDense) continue;  // the others follow an activation
      if (source.pre_activation >= 0) source.tensor = std::exchange(source.pre_activation, -1);
    }
    if (source.pre_activation >= 0 || origin == Op::kSoftmax) layer.floor = 0;
    if (origin == Op::kSoftmax) layer.ceiling = 1;
    const auto shape = graph[source.tensor].shape;
    layer.size = elements ? shape.size() : shape.channels;
    eligible.layers.push_back(layer);
    candidates.push_back(source);
  }
  bool previous = false;
  for (std::size_t index = 0; index < candidates.size(); ++index) {
    auto layer = eligible.layers[index];
    layer.first = layout.size();
    layer.reads_previous = std::exchange(previous, choice.layers.includes(eligible, index)) &&
                           origin_of(graph, candidates[index].tensor) != Op::kSoftmax;
    if (!previous) continue;
    layout.layers.push_back(layer);
    sources.push_back(candidates[index]);
  }
}

std::vector<NeuronLayout> layouts_of(const Models& models, const NeuronChoice& choice) {
  std::vector<NeuronLayout> layouts;
  for (const auto& model : models) layouts.push_back(NeuronMap{model->graph, choice}.layout);
  return layouts;
}

}  // namespace dxrun
