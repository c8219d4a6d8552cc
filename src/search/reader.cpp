#include "search/reader.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

namespace dxrun {

std::vector<float> Reader::values_of(int model, TensorId tensor) const {
  std::vector<float> values(models[model]->graph[tensor].shape.size());
  readout.read(slot, model, tensor, values);
  return values;
}

void Reader::scores(std::vector<Scores>& out) const {
  out.resize(models.size());
  for (int model = 0; model < std::ssize(models); ++model) {
    const auto& graph = models[model]->graph;
    out[model].resize(graph[graph.scores()].shape.size());
    readout.read(slot, model, readout.answer_of(graph), out[model]);
  }
}

std::string Reader::first_bad_layer(int model) const {
  const auto& graph = models[model]->graph;
  for (const auto& layer : graph.layers()) {
    for (const auto tensor : {layer.origin, layer.tensor}) {
      for (int channel = 0; channel < graph[tensor].shape.channels; ++channel) {
        const auto [mean, low, high] = readout.summarise(slot, model, tensor, channel);
        if (std::isnan(mean) || !std::isfinite(low) || !std::isfinite(high)) return layer.name;
      }
    }
  }
  return "";
}

void Reader::activations(int model, const NeuronMap& map, Activations& out) const {
  const auto& graph = models[model]->graph;
  const auto logits = values_of(model, graph.scores());
  out.values.resize(map.layout.size());
  out.before_relu.resize(map.layout.size());
  out.extents.assign(map.sources.size(), {INFINITY, -INFINITY});
  if (map.encoder) out.before_relu = out.values = map.encoder->outputs(values_of(model, 0));
  for (std::size_t index = 0; index < map.sources.size(); ++index) {
    const auto& layer = map.layout.layers[index];
    const auto& source = map.sources[index];
    const auto values = std::span{out.values}.subspan(layer.first, layer.size);
    const auto widen = [&extent = out.extents[index]](float low, float high) {
      extent = {std::min(extent.low, low), std::max(extent.high, high)};
    };
    if (layer.size == graph[source.tensor].shape.size()) {
      readout.read(slot, model, source.tensor, values);
      for (const float value : values) widen(value, value);
    } else if (const int token = map.elements[index]; token >= 0) {
      const auto all = values_of(model, source.tensor);
      const auto tokens = all.size() / values.size();
      for (std::size_t channel = 0; auto& value : values) {
        value = all[(channel++ * tokens) + token];
        widen(value, value);
      }
    } else {
      for (int channel = 0; auto& value : values) {
        const auto summary = readout.summarise(slot, model, source.tensor, channel++);
        value = summary.mean;
        widen(summary.low, summary.high);
      }
    }
    const auto before = std::span{out.before_relu}.subspan(layer.first, layer.size);
    if (layer.role != NeuronLayer::Role::kSpatial && source.pre_activation >= 0) {
      readout.read(slot, model, source.pre_activation, before);
    } else {
      std::ranges::copy(values, before.begin());
    }
  }
  out.finite = all_finite(logits) && all_finite(out.before_relu);
  out.predicted = out.finite && graph.output().has_classes() ? predicted_class(logits) : 0;
  if (!map.hashes_input) return;
  const auto input = values_of(model, 0);
  Rng hash;
  // Adding 0 turns -0 into 0.
  for (const float value : input) hash = hash.stream(std::bit_cast<std::uint32_t>(value + 0.0F));
  out.input_hash = hash.key();
}

Term Reader::term(int model, const NeuronMap& map, NeuronTerm of, bool revive) const {
  const auto index = map.layout.layer_of(of.neuron);
  const auto& [name, tensor, before, origin] = map.sources[index];
  const auto place = static_cast<int>(of.neuron - map.layout.layers[index].first);
  const auto& graph = models[model]->graph;
  const int element = map.elements[index];
  Term term{model, tensor, place, of.weight, element != NeuronMap::kMean};
  if (element >= 0) term.index = (place * static_cast<int>(graph[tensor].shape.area())) + element;
  if (before < 0 || !(of.before_relu || (revive && of.weight > 0))) return term;
  // An element's gradient is the same on both sides of a ReLU that is on. A pooled element has no
  // one place before it.
  const bool takes_before =
      of.before_relu || (term.element ? graph[origin].op != Op::kMaxPool
                                      : readout.summarise(slot, model, tensor, place).high <= 0);
  if (takes_before) term.tensor = before;
  return term;
}

void evaluate_all(Evaluator& evaluator, const Models& models, std::size_t count,
                  const std::function<void(std::size_t, std::span<float>)>& fill,
                  const std::function<void(std::size_t, const Reader&)>& visit) {
  const auto size = models.front()->graph[0].shape.size();
  std::vector<float> storage(size * evaluator.slots());
  for (std::size_t first = 0; first < count; first += evaluator.slots()) {
    std::vector<std::span<const float>> batch(std::min(evaluator.slots(), count - first));
    for (std::size_t slot = 0; slot < batch.size(); ++slot) {
      const auto input = std::span{storage}.subspan(slot * size, size);
      fill(first + slot, input);
      batch[slot] = input;
    }
    evaluator.forward(batch);
    for (std::size_t slot = 0; slot < batch.size(); ++slot)
      visit(first + slot, Reader{evaluator, models, slot});
  }
}

}  // namespace dxrun
