#include "search/reader.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace dxrun {

NeuronLayout layout_of(const Graph& graph) {
  NeuronLayout layout;
  for (const auto& layer : graph.layers()) {
    const std::size_t channels = graph[layer.tensor].shape.channels;
    layout.layers.push_back({layout.size(), channels, layer.pre_activation >= 0});
  }
  return layout;
}

void Reader::scores(std::vector<Scores>& out) const {
  out.resize(models.size());
  for (int model = 0; model < std::ssize(models); ++model) {
    const auto& graph = models[model]->graph;
    out[model].resize(graph[graph.scores()].shape.size());
    evaluator.read(slot, model, graph.scores(), out[model]);
  }
}

void Reader::activations(int model, Activations& out) const {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  const auto& graph = models[model]->graph;
  out.values.clear();
  out.extents.clear();
  out.finite = true;
  for (const auto& layer : graph.layers()) {
    Extent extent{kInfinity, -kInfinity};
    const int channels = graph[layer.tensor].shape.channels;
    for (int channel = 0; channel < channels; ++channel) {
      const auto summary = evaluator.summarise(slot, model, layer.tensor, channel);
      out.values.push_back(summary.mean);
      out.finite = out.finite && std::isfinite(summary.mean);
      extent = {std::min(extent.low, summary.low), std::max(extent.high, summary.high)};
    }
    out.extents.push_back(extent);
  }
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
    for (std::size_t slot = 0; slot < batch.size(); ++slot) {
      visit(first + slot, Reader{evaluator, models, slot});
    }
  }
}

}  // namespace dxrun
