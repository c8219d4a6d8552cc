#include "coverage/neurons.hpp"

#include <algorithm>

#include <fnmatch.h>

#include "base/ranges.hpp"
#include "base/text.hpp"

namespace dxrun {
namespace {

bool leaves_out(const std::string& entry) { return entry.starts_with('!'); }
std::string pattern_of(const std::string& entry) { return entry.substr(leaves_out(entry) ? 1 : 0); }

bool fits_name(const std::string& pattern, const std::string& name) {
  return pattern == name || fnmatch(pattern.c_str(), name.c_str(), FNM_NOESCAPE) == 0;
}

bool fits_layer(const std::string& pattern, const NeuronLayout& layout, std::size_t index) {
  using Role = NeuronLayer::Role;
  const auto hidden = [&](std::size_t i) {
    return i < layout.layers.size() && layout.layers[i].role < Role::kLogits;
  };
  const auto& layer = layout.layers[index];
  return pattern == "all" || fits_name(pattern, layer.name) ||
         (pattern == "logits" &&
          (layer.role == Role::kLogits || layer.role == Role::kOtherOutput)) ||
         (pattern == "last_hidden" && hidden(index) && !hidden(index + 1));
}

}  // namespace

const NeuronLayer* NeuronLayout::logits() const {
  const auto found = std::ranges::find(layers, NeuronLayer::Role::kLogits, &NeuronLayer::role);
  return found != layers.end() && found->size > 1 ? &*found : nullptr;
}

LayerChoice LayerChoice::read(Options& options, const std::string& fallback,
                              std::span<const NeuronLayout> layouts) {
  const LayerChoice choice{options.texts(
      "layers", {fallback},
      R"(names or patterns, or "all", "last_hidden" or "logits"; "!" before one leaves it out)")};
  return check(options, "layers", choice, layouts) ? choice : LayerChoice{{"all"}};
}

bool LayerChoice::check(Options& options, const std::string& key, const LayerChoice& choice,
                        std::span<const NeuronLayout> layouts) {
  std::vector<std::string> known{"all", "last_hidden", "logits"};
  std::vector<std::string> named;
  for (const auto& layout : layouts) {
    for (const auto& layer : layout.layers) {
      named.push_back(layer.name);
      if (!contains(known, layer.name)) known.push_back(layer.name);
    }
  }
  for (const auto& name : to_vector(choice.names, pattern_of)) {
    const auto fits = [&](const std::string& layer) { return fits_name(name, layer); };
    if (layouts.empty() || contains(known, name) || std::ranges::any_of(named, fits)) continue;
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

bool LayerChoice::mentions_last_hidden() const {
  return contains(names, "last_hidden", pattern_of);
}

bool LayerChoice::includes(const NeuronLayout& layout, std::size_t layer) const {
  bool chosen = !names.empty() && std::ranges::all_of(names, leaves_out);
  for (const auto& entry : names) {
    if (!fits_layer(pattern_of(entry), layout, layer)) continue;
    if (leaves_out(entry)) return false;
    chosen = true;
  }
  return chosen;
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
