#include "search/neuron_map.hpp"

#include <set>

#include <fmt/format.h>

#include "base/text.hpp"

namespace dxrun {
namespace {

using Role = NeuronLayer::Role;

bool is_pool(const Node& node) {
  return node.op == Op::kMaxPool || node.op == Op::kAveragePool || node.op == Op::kReduce;
}

Role role_of(const Graph& graph, const Layer& layer) {
  const auto output = graph.output();
  if (layer.tensor == graph.scores())
    return output.has_classes() || output.size == 1 ? Role::kLogits : Role::kOtherOutput;
  if (layer.tensor == graph.last()) return Role::kSoftmax;
  const auto& origin = graph[layer.origin];
  const bool spatial = origin.op == Op::kConv || is_pool(origin) || origin.shape.area() > 1;
  return spatial ? Role::kSpatial : Role::kDense;
}

// Whether it is computed from `before` alone, with no other of the `layers` in between.
bool follows(const Graph& graph, const Layer& layer, TensorId before,
             const std::set<TensorId>& layers) {
  auto id = layer.origin;
  do {
    if (graph[id].operands.size() > 1) return false;
    id = graph[id].input();
  } while (id > 0 && !layers.contains(id));
  return id == before;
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
  std::set<TensorId> tensors;
  for (auto source : graph.layers()) {
    NeuronLayer layer{.name = source.name, .role = role_of(graph, source)};
    const auto& origin = graph[source.origin];
    const bool softmax = origin.op == Op::kSoftmax;
    if (!choice.dense && layer.role != Role::kSpatial) continue;
    if (choice.before_activation) {
      // Pools follow an activation, and a final softmax or arctangent is one.
      if (is_pool(origin) || softmax || layer.role == Role::kSoftmax) continue;
      source.tensor = source.origin;
      source.pre_activation = -1;
    }
    layer.reads_previous = !softmax && !candidates.empty() &&
                           follows(graph, source, candidates.back().tensor, tensors);
    tensors.insert(source.tensor);
    if (source.pre_activation >= 0 || softmax) layer.floor = 0;
    if (softmax) layer.ceiling = 1;
    const auto shape = graph[source.tensor].shape;
    layer.size = elements ? shape.size() : shape.channels;
    eligible.layers.push_back(layer);
    candidates.push_back(source);
  }
  bool previous = false;
  for (std::size_t index = 0; index < candidates.size(); ++index) {
    auto layer = eligible.layers[index];
    layer.first = layout.size();
    layer.reads_previous =
        std::exchange(previous, choice.layers.includes(eligible, index)) && layer.reads_previous;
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
