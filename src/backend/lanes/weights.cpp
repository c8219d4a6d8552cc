#include "backend/lanes/weights.hpp"

#include <algorithm>

namespace dxrun::lanes {
namespace {

std::size_t taps_of(const Node& node) {
  return static_cast<std::size_t>(node.window.rows.size) * node.window.columns.size;
}

template <class WeightAt>
PackedLayer pack(const Node& node, const Geometry& geometry, std::vector<float> bias,
                 WeightAt weight_at) {
  const bool dense = node.op == Op::kDense;
  const int outputs = geometry.out.channels;
  const int block = dense ? kDenseBlock : kConvBlock;
  const int padded = dense ? (outputs + block - 1) / block * block : outputs;
  PackedLayer layer{geometry, {}, std::move(bias)};
  layer.bias.resize(padded);
  for (int first = 0; first < padded; first += block) {
    for (std::size_t in = 0; in < static_cast<std::size_t>(geometry.in.channels); ++in) {
      for (std::size_t tap = 0; tap < taps_of(node); ++tap) {
        for (int out = first; out < std::min(first + block, padded); ++out) {
          layer.weights.push_back(out < outputs ? weight_at(out, in, tap) : 0.0F);
        }
      }
    }
  }
  return layer;
}

}  // namespace

PackedLayer pack_forward(const Node& node, Shape input) {
  return pack(node, {input, node.shape, node.window}, node.bias,
              [&](std::size_t out, std::size_t in, std::size_t tap) {
                return node.weights[(((out * input.channels) + in) * taps_of(node)) + tap];
              });
}

PackedLayer pack_backward(const Node& node, Shape input) {
  const auto& [rows, columns] = node.window;
  const Shape spread{node.shape.channels, ((node.shape.height - 1) * rows.stride) + 1,
                     ((node.shape.width - 1) * columns.stride) + 1};
  const auto mirrored = [](Axis axis) {
    return Axis{axis.size, 1, axis.size - 1 - axis.pad_before};
  };
  return pack(node, {spread, input, {mirrored(rows), mirrored(columns)}}, {},
              [&](std::size_t out, std::size_t in, std::size_t tap) {
                return node.weights[(((in * input.channels) + out + 1) * taps_of(node)) - 1 - tap];
              });
}

}  // namespace dxrun::lanes
