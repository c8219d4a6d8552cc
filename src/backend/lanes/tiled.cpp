#include "backend/lanes/tiled.hpp"

#include <algorithm>
#include <array>

namespace dxrun::lanes {
namespace {

// A convolution's filters, or for the backward pass the same with in and out exchanged.
struct Filters {
  const Node& conv;
  int inputs;
  int outputs;
  bool transposed;

  const float* window(std::size_t out, std::size_t in) const {
    const auto area = conv.weights.size() / inputs / outputs;
    return &conv.weights[(transposed ? (in * outputs) + out : (out * inputs) + in) * area];
  }
  std::size_t padded(RegisterBlock block) const {
    return static_cast<std::size_t>(outputs + block.channels - 1) / block.channels * block.channels;
  }
};

// Where a weight lies in a matrix of `rows` inputs.
std::size_t place_in_matrix(std::size_t out, std::size_t row, std::size_t rows, std::size_t block) {
  return (((out / block * rows) + row) * block) + (out % block);
}

TiledLayer winograd_layer(const Filters& filters, Shape in, Shape out, Place corner,
                          RegisterBlock block) {
  const auto matrix = filters.padded(block) * filters.inputs;
  Weights weights(kPatchArea * matrix);
  for (int to = 0; to < filters.outputs; ++to) {
    for (int from = 0; from < filters.inputs; ++from) {
      std::array<float, 9> g{};
      std::copy_n(filters.window(to, from), g.size(), g.begin());
      if (filters.transposed) std::ranges::reverse(g);
      float* first = &weights[place_in_matrix(to, from, filters.inputs, block.channels)];
      for (std::size_t i = 0; const float point : transform_filter(g)) first[i++ * matrix] = point;
    }
  }
  TiledLayer layer{.in = in, .out = out, .winograd = true};
  layer.phases.push_back({{}, {corner}, std::move(weights)});
  const auto channels = std::max<std::size_t>(filters.inputs, filters.padded(block));
  layer.workspace = (kPatchArea + 1) * channels * block.tiles;
  return layer;
}

// A place in the window along one axis, and the input that it reads for a phase's first output.
struct Tap {
  int index;
  int input;
};

std::vector<Tap> forward_taps(Axis axis) {
  std::vector<Tap> taps;
  taps.reserve(axis.size);
  for (int k = 0; k < axis.size; ++k) taps.push_back({k, (k * axis.dilation) - axis.pad_before});
  return taps;
}

std::vector<Tap> backward_taps(Axis axis, int phase) {
  std::vector<Tap> taps;
  for (const auto [index, input] : forward_taps(axis)) {
    if ((phase - input) % axis.stride == 0) taps.push_back({index, (phase - input) / axis.stride});
  }
  return taps;
}

void add_phase(TiledLayer& layer, const Filters& filters, Place first, const std::vector<Tap>& rows,
               const std::vector<Tap>& columns, RegisterBlock block) {
  const auto depth = rows.size() * columns.size() * filters.inputs;
  const int width = filters.conv.window().columns.size;
  Phase phase{first, {}, Weights(depth * filters.padded(block))};
  for (const auto row : rows) {
    for (const auto column : columns) {
      const auto done = phase.taps.size() * filters.inputs;
      phase.taps.push_back({row.input, column.input});
      for (int to = 0; to < filters.outputs; ++to) {
        for (int from = 0; from < filters.inputs; ++from) {
          phase.weights[place_in_matrix(to, done + from, depth, block.channels)] =
              filters.window(to, from)[(row.index * width) + column.index];
        }
      }
    }
  }
  layer.phases.push_back(std::move(phase));
  layer.workspace = std::max(layer.workspace, (depth + filters.padded(block)) * block.tiles);
}

}  // namespace

bool suits_winograd(const Node& node) {
  const auto suits = [](Axis axis) {
    return axis.size == 3 && axis.stride == 1 && axis.dilation == 1;
  };
  return node.op == Op::kConv && suits(node.window().rows) && suits(node.window().columns);
}

TiledLayer tile_forward(const Node& conv, Shape input, RegisterBlock block) {
  const auto [rows, columns] = conv.window();
  const Filters filters{conv, input.channels, conv.shape.channels, false};
  if (suits_winograd(conv))
    return winograd_layer(filters, input, conv.shape, {-rows.pad_before, -columns.pad_before},
                          block);
  TiledLayer layer{.in = input, .out = conv.shape, .in_stride = {rows.stride, columns.stride}};
  add_phase(layer, filters, {}, forward_taps(rows), forward_taps(columns), block);
  return layer;
}

TiledLayer tile_backward(const Node& conv, Shape input, RegisterBlock block) {
  const auto [rows, columns] = conv.window();
  const Filters filters{conv, conv.shape.channels, input.channels, true};
  if (suits_winograd(conv)) {
    return winograd_layer(filters, conv.shape, input, {rows.pad_before - 2, columns.pad_before - 2},
                          block);
  }
  TiledLayer layer{.in = conv.shape, .out = input, .out_stride = {rows.stride, columns.stride}};
  for (int y = 0; y < std::min(rows.stride, input.height); ++y) {
    for (int x = 0; x < std::min(columns.stride, input.width); ++x)
      add_phase(layer, filters, {y, x}, backward_taps(rows, y), backward_taps(columns, x), block);
  }
  return layer;
}

}  // namespace dxrun::lanes
