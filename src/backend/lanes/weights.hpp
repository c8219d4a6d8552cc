#pragma once

#include "backend/lanes/kernels.hpp"

namespace dxrun::lanes {

// A convolution or dense layer with its weights in the order that the kernel reads them.
struct PackedLayer {
  Geometry geometry;
  std::vector<float> weights;
  std::vector<float> bias;
};

PackedLayer pack_forward(const Node& node, Shape input);
// The gradient by the input is the same operation with the weights transposed and, in a
// convolution, mirrored. It reads the output's gradient with zeros put between strided places.
PackedLayer pack_backward(const Node& node, Shape input);

// For unpool_conv. Guidance may add a gradient that is not sparse to single channels of the
// convolution, and those go back through `by_channel`.
struct PackedUnpool {
  std::vector<float> tables;
  std::vector<PackedLayer> by_channel;
};

// Whether `id` is a convolution, followed by a ReLU and a max-pool of 2x2.
bool is_halved(const Graph& graph, TensorId id);
// Whether unpool_conv serves those three.
bool can_unpool(const Graph& graph, TensorId id);
PackedUnpool pack_unpool(const Node& conv, Shape input);

}  // namespace dxrun::lanes
