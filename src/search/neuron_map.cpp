#include "search/neuron_map.hpp"

#include <algorithm>
#include <set>

#include <fmt/format.h>

#include "base/ranges.hpp"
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

// Whether it only rearranges its one operand, or changes each element by itself.
bool keeps_elements(const Node& node) {
  using enum Op;
  return contains(std::array{kAffine, kDivide, kFlatten, kQuantize, kRelu, kRequantize, kReshape,
                             kTranspose, kUnary},
                  node.op);
}

// Whether it is a sequence: its channels come last, and all else lies along one axis.
bool has_tokens(const Node& node) {
  const auto places = static_cast<std::int64_t>(node.shape.area());
  return places > 1 && node.channel_axis + 1 == std::ssize(node.dims) &&
         contains(std::span{node.dims}.first(node.channel_axis), places);
}

int elements_in(const Node& node, Role role, const NeuronChoice& choice) {
  using enum NeuronChoice::Tokens;
  if (choice.elements) return NeuronMap::kEach;
  if (choice.tokens == kMean || role != Role::kSpatial || !has_tokens(node))
    return NeuronMap::kMean;
  return choice.tokens == kFirst ? 0 : static_cast<int>(node.shape.area()) - 1;
}

void check_tokens(Options& options, const NeuronChoice& choice, const Models& models) {
  const auto reads_a_token = [&](const auto& model) {
    return std::ranges::any_of(NeuronMap{model->graph, choice}.elements,
                               [](int element) { return element >= 0; });
  };
  if (choice.tokens == NeuronChoice::Tokens::kMean || std::ranges::any_of(models, reads_a_token))
    return;
  options.reject("tokens", choice.elements
                               ? R"(needs unit = "channel", since every token has its own elements)"
                               : "none of the chosen layers is a sequence of tokens");
}

}  // namespace

std::optional<TensorId> classifier_input(const Graph& graph) {
  const auto& layers = graph.layers();
  auto head = graph.scores();
  while (keeps_elements(graph[head])) head = graph[head].input();
  if (graph[head].op != Op::kDense || graph[head].shape.area() > 1) return std::nullopt;
  const auto input = graph[head].input();
  const auto after = std::ranges::find_if(layers, [&](const Layer& l) { return l.tensor > input; });
  if (after == layers.begin() || after == layers.end() || after->tensor != graph.scores())
    return std::nullopt;
  for (auto id = input; !contains(layers, id, &Layer::tensor); id = graph[id].input()) {
    if (!keeps_elements(graph[id])) return input;
  }
  return std::nullopt;
}

NeuronChoice NeuronChoice::read(Options& options, const Models& models) {
  NeuronChoice choice;
  choice.elements = options.choice("unit", "channel", {"channel", "element"},
                                   "what a convolution's neuron is") == "element";
  choice.before_activation = options.choice("activation", "after", {"after", "before"},
                                            "where its value is read") == "before";
  choice.dense = options.flag("dense", true, "count dense layers, logits and softmax too");
  const std::vector<std::string> rules{"mean", "first", "last"};
  const auto rule =
      options.choice("tokens", "mean", rules, "the tokens that a transformer's neuron is read at");
  choice.tokens = static_cast<Tokens>(std::ranges::find(rules, rule) - rules.begin());
  const auto layers = LayerChoice::read(options, "all", {});
  auto every_layer = choice;
  every_layer.with_classifier_input = layers.mentions_last_hidden();
  const auto layouts = layouts_of(models, every_layer);
  for (std::size_t model = 0; model < models.size(); ++model) {
    if (layouts[model].size() > 0) continue;
    if (!choice.dense) options.reject("dense", "leaves no neurons in " + models[model]->name);
    return {.layers = layers};
  }
  if (models.empty() || LayerChoice::check(options, "layers", layers, layouts))
    choice.layers = layers;
  if (!models.empty()) check_tokens(options, choice, models);
  if (choice.elements && std::ranges::any_of(models, [&](const auto& model) {
        return model->graph.token_graphs() != nullptr &&
               std::ranges::any_of(NeuronMap{model->graph, choice}.sources, [&](const Layer& one) {
                 return model->graph[one.tensor].shape.area() > 1;
               });
      }))
    options.reject("unit",
                   R"(must be "channel" in layers of tokens, whose number changes with the text)");
  return choice;
}

std::string NeuronChoice::text() const {
  if (encoder) return encoder->identity();
  return fmt::format("{} {} {} {} {} {}", elements, before_activation, dense,
                     static_cast<int>(tokens), with_classifier_input, join(layers.names, "\n"));
}

NeuronMap::NeuronMap(const Graph& graph, const NeuronChoice& choice) : encoder{choice.encoder} {
  if (encoder) {
    layout.layers.push_back({0, encoder->size(), "encoder", Role::kOtherOutput});
    return;
  }
  auto all = graph.layers();
  const bool asked = choice.with_classifier_input || choice.layers.mentions_last_hidden();
  const auto added = asked ? classifier_input(graph).value_or(-1) : -1;
  if (added >= 0) {
    all.insert(std::ranges::find(all, graph.scores(), &Layer::tensor),
               {"last_hidden", added, -1, added});
  }
  NeuronLayout eligible;
  std::vector<Layer> candidates;
  std::set<TensorId> tensors;
  for (auto source : all) {
    const bool is_added = source.tensor == added;
    NeuronLayer layer{.name = source.name,
                      .role = is_added ? Role::kDense : role_of(graph, source)};
    const auto& origin = graph[source.origin];
    const bool softmax = origin.op == Op::kSoftmax;
    if (!choice.dense && layer.role != Role::kSpatial) continue;
    if (choice.before_activation && !is_added) {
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
    layer.size = choice.elements || is_added ? shape.size() : shape.channels;
    eligible.layers.push_back(layer);
    candidates.push_back(source);
  }
  bool previous = false;
  for (std::size_t index = 0; index < candidates.size(); ++index) {
    auto layer = eligible.layers[index];
    layer.first = layout.size();
    const auto tensor = candidates[index].tensor;
    const bool chosen = choice.layers.includes(eligible, index) ||
                        (tensor == added && choice.with_classifier_input);
    layer.reads_previous = std::exchange(previous, chosen) && layer.reads_previous;
    if (!chosen) continue;
    elements.push_back(tensor == added ? kEach : elements_in(graph[tensor], layer.role, choice));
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
