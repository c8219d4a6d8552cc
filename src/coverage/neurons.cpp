#include "coverage/neurons.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace dxrun {

LayerChoice LayerChoice::read(Options& options, const std::string& fallback,
                              std::span<const NeuronLayout> layouts) {
  const LayerChoice choice{
      options.texts("layers", {fallback}, R"(names, or "all", "last_hidden" or "logits")")};
  return check(options, "layers", choice, layouts) ? choice : LayerChoice{{"all"}};
}

bool LayerChoice::check(Options& options, const std::string& key, const LayerChoice& choice,
                        std::span<const NeuronLayout> layouts) {
  std::vector<std::string> known{"all", "last_hidden", "logits"};
  for (const auto& layout : layouts) {
    for (const auto& layer : layout.layers) {
      if (std::ranges::count(known, layer.name) == 0) known.push_back(layer.name);
    }
  }
  for (const auto& name : choice.names) {
    if (layouts.empty() || std::ranges::count(known, name) > 0) continue;
    options.reject(key, "no layer \"{}\" has neurons; {}", name, suggest(name, known));
    return false;
  }
  for (std::size_t model = 0; model < layouts.size(); ++model) {
    if (!choice.neurons(layouts[model]).empty()) continue;
    options.reject(key, "leaves no neurons in the arm's model {}", model);
    return false;
  }
  return true;
}

bool LayerChoice::includes(const NeuronLayout& layout, std::size_t layer) const {
  using Role = NeuronLayer::Role;
  const auto hidden = [&](std::size_t i) {
    return i < layout.layers.size() && layout.layers[i].role < Role::kLogits;
  };
  return std::ranges::any_of(names, [&](const std::string& name) {
    return name == "all" || name == layout.layers[layer].name ||
           (name == "logits" && (layout.layers[layer].role == Role::kLogits ||
                                 layout.layers[layer].role == Role::kOtherOutput)) ||
           (name == "last_hidden" && hidden(layer) && !hidden(layer + 1));
  });
}

std::vector<std::size_t> LayerChoice::neurons(const NeuronLayout& layout) const {
  std::vector<std::size_t> chosen;
  for (std::size_t index = 0; index < layout.layers.size(); ++index) {
    if (!includes(layout, index)) continue;
    const auto& layer = layout.layers[index];
    for (auto neuron = layer.first; neuron < layer.end(); ++neuron) chosen.push_back(neuron);
  }
  return chosen;
}

std::vector<float> Activations::of(std::span<const std::size_t> neurons) const {
  std::vector<float> chosen;
  chosen.reserve(neurons.size());
  for (const auto neuron : neurons) chosen.push_back(values[neuron]);
  return chosen;
}

}  // namespace dxrun
