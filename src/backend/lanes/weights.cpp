#include "backend/lanes/weights.hpp"

#include <algorithm>

namespace dxrun::lanes {
namespace {

std::size_t taps_of(const Node& node) {
  const auto [rows, columns] = node.window();
  return static_cast<std::size_t>(rows.size) * columns.size;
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
  const std::size_t inputs = geometry.in.channels;
  const auto taps = taps_of(node);
  layer.weights.resize(taps * padded * inputs);
  float* to = layer.weights.data();
  for (int first = 0; first < padded; first += block) {
    const int width = std::min(block, padded - first);
    const int count = std::min(block, outputs - first);
    for (std::size_t in = 0; in < inputs; ++in) {
      for (std::size_t tap = 0; tap < taps; ++tap, to += width) {
        for (int out = 0; out < count; ++out) to[out] = weight_at(first + out, in, tap);
      }
    }
  }
  return layer;
}

}  // namespace

PackedLayer pack_forward(const Node& node, Shape input) {
  const auto taps = taps_of(node);
  return pack(node, {input, node.shape, node.window()}, node.bias,
              [&](std::size_t out, std::size_t in, std::size_t tap) {
                return node.weights[(((out * input.channels) + in) * taps) + tap];
              });
}

PackedLayer pack_backward(const Node& node, Shape input) {
  const auto [rows, columns] = node.window();
  const Shape spread{node.shape.channels, ((node.shape.height - 1) * rows.stride) + 1,
                     ((node.shape.width - 1) * columns.stride) + 1};
  const auto mirrored = [](Axis axis) {
    return Axis{axis.size, 1, axis.size - 1 - axis.pad_before};
  };
  const auto taps = taps_of(node);
  return pack(node, {spread, input, {mirrored(rows), mirrored(columns)}}, {},
              [&](std::size_t out, std::size_t in, std::size_t tap) {
                return node.weights[(((in * input.channels) + out + 1) * taps) - 1 - tap];
              });
}

bool is_halved(const Graph& graph, TensorId id) {
  return id + 2 <= graph.last() && graph[id].op == Op::kConv && graph[id + 1].op == Op::kRelu &&
         graph[id + 2].op == Op::kMaxPool &&
         Geometry{graph[id].shape, graph[id + 2].shape, graph[id + 2].window()}.halves();
}

bool can_unpool(const Graph& graph, TensorId id) {
  const auto [rows, columns] = graph[id].window();
  return is_halved(graph, id) && rows.stride == 1 && columns.stride == 1 &&
         columns.size == kUnpoolWidth && columns.pad_before == kUnpoolWidth / 2 &&
         columns.pad_after == kUnpoolWidth / 2 && graph[id].shape.width % kUnpoolColumns == 0;
}

PackedUnpool pack_unpool(const Node& conv, Shape input) {
  const int height = conv.window().rows.size;
  const auto filter = input.channels * taps_of(conv);
  PackedUnpool packed;
  for (int in = 0; in < input.channels; ++in) {
    for (int out = 0; out < conv.shape.channels; ++out) {
      const float* weights = &conv.weights[(out * filter) + (in * taps_of(conv))];
      for (int cell = 0; cell < (height + 1) * kUnpoolReach; ++cell) {
        for (int place = 0; place < 4; ++place) {
          const int y = (cell / kUnpoolReach) - (place / 2);
          const int x = (cell % kUnpoolReach) - (place % 2);
          const bool inside = y >= 0 && y < height && x >= 0 && x < kUnpoolWidth;
          packed.tables.push_back(inside ? weights[(y * kUnpoolWidth) + x] : 0.0F);
        }
      }
    }
  }
  Node one{.op = Op::kConv,
           .attributes = conv.attributes,
           .shape = {1, conv.shape.height, conv.shape.width}};
  for (int out = 0; out < conv.shape.channels; ++out) {
    const auto weights = std::span{conv.weights}.subspan(out * filter, filter);
    one.weights.assign(weights.begin(), weights.end());
    packed.by_channel.push_back(pack_backward(one, input));
  }
  return packed;
}

}  // namespace dxrun::lanes
