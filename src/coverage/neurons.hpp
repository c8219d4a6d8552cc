#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <span>
#include <string>
#include <vector>

#include "config/options.hpp"

namespace dxrun {

// Neurons are numbered layer by layer.
struct NeuronLayer {
  enum class Role : std::uint8_t { kSpatial, kDense, kLogits, kSoftmax, kOtherOutput };

  std::size_t first = 0;
  std::size_t size = 0;
  std::string name;
  Role role = Role::kDense;
  bool reads_previous = true;  // no layer that was left out lies between the two
  // What no input can take its values past, such as 0 behind a ReLU.
  float floor = -std::numeric_limits<float>::infinity();
  float ceiling = std::numeric_limits<float>::infinity();

  std::size_t end() const { return first + size; }
  std::string kind() const {
    return std::array{"spatial", "dense", "logits", "softmax", "output"}.at(
        static_cast<std::size_t>(role));
  }
};

struct NeuronLayout {
  std::vector<NeuronLayer> layers;

  std::size_t size() const { return layers.empty() ? 0 : layers.back().end(); }
  // Null unless those of two or more classes are among the neurons.
  const NeuronLayer* logits() const;
  std::size_t layer_of(std::size_t neuron) const {
    std::size_t layer = 0;
    while (neuron >= layers[layer].end()) ++layer;
    return layer;
  }
};

// Layers by name, by a shell's pattern, or by the words "all", "last_hidden" and "logits", which
// fit any model. After a "!", any of those leaves layers out.
struct LayerChoice {
  std::vector<std::string> names;

  // Reads the option `layers`. Each name must fit some model, and each model some name.
  static LayerChoice read(Options& options, const std::string& fallback,
                          std::span<const NeuronLayout> layouts);
  // The same check, of a choice that was read as `key`. Returns whether it passes.
  static bool check(Options& options, const std::string& key, const LayerChoice& choice,
                    std::span<const NeuronLayout> layouts);

  bool mentions_last_hidden() const;
  bool includes(const NeuronLayout& layout, std::size_t layer) const;
  std::vector<std::size_t> neurons(const NeuronLayout& layout) const;
};

// The least and the greatest element of a layer's whole tensor.
struct Extent {
  float low = 0;
  float high = 0;
};

// One model's neurons on one input.
struct Activations {
  std::vector<float> values;
  std::vector<float> before_relu;  // in dense layers; elsewhere the same as `values`
  std::vector<Extent> extents;     // by layer
  int predicted = 0;               // the model's class
  int label = -1;                  // the true class, or its seed's, where that may be known
  bool finite = true;              // an input with NaN or infinity anywhere covers nothing
  std::uint64_t input_hash = 0;    // only where the criterion asks for it

  std::span<const float> of(const NeuronLayer& layer) const {
    return std::span{values}.subspan(layer.first, layer.size);
  }
  std::vector<float> of(std::span<const std::size_t> neurons) const;
  // DeepXplore's scaling to [0, 1]. NaN in a constant layer, as in the authors' code.
  double scaled(std::size_t layer, std::size_t neuron) const {
    const auto [low, high] = extents[layer];
    return (double{values[neuron]} - low) / (double{high} - low);
  }
};

}  // namespace dxrun
