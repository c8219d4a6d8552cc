#pragma once

#include <cstddef>
#include <vector>

namespace dxrun {

// Neurons are numbered layer by layer.
struct NeuronLayer {
  std::size_t first = 0;
  std::size_t size = 0;
  bool rectified = false;  // a ReLU stands behind its values
};

struct NeuronLayout {
  std::vector<NeuronLayer> layers;

  std::size_t size() const { return layers.empty() ? 0 : layers.back().first + layers.back().size; }
  std::size_t layer_of(std::size_t neuron) const {
    std::size_t layer = 0;
    while (neuron >= layers[layer].first + layers[layer].size) ++layer;
    return layer;
  }
};

// The least and the greatest element of a layer's whole tensor.
struct Extent {
  float low = 0;
  float high = 0;
};

// One model's neurons on one input.
struct Activations {
  std::vector<float> values;
  std::vector<Extent> extents;  // by layer
  bool finite = true;           // an input with NaN or infinity anywhere covers nothing
};

}  // namespace dxrun
