#pragma once

#include <algorithm>
#include <cstddef>
#include <string>
#include <vector>

#include "backend/lanes/tiled.hpp"
#include "model/graph.hpp"

// Arrays are [channel][row][column][lane] and aligned to a vector.
namespace dxrun::lanes {

// Output channels computed together, by the convolution and the dense kernel.
inline constexpr int kConvBlock = 2;
inline constexpr int kDenseBlock = 12;
// unpool_conv serves centred windows of this width, on rows that are a multiple of its block.
inline constexpr int kUnpoolWidth = 5;
inline constexpr int kUnpoolReach = kUnpoolWidth + 1;
inline constexpr int kUnpoolColumns = 14;

struct Geometry {
  Shape in;
  Shape out;
  Window window;

  // Whether 2x2 windows cover the input exactly once.
  bool halves() const {
    const auto halved = [](Axis axis, int from, int to) {
      return axis.size == 2 && axis.stride == 2 && axis.pad_before == 0 && from == 2 * to;
    };
    return halved(window.rows, in.height, out.height) &&
           halved(window.columns, in.width, out.width);
  }
};

// A reduction is a pool whose window is its whole input.
inline Geometry pool_geometry(const Node& node, Shape in) {
  return {in, node.shape, node.op == Op::kReduce ? Window{{in.height}, {in.width}} : node.window()};
}
inline bool takes_maximum(const Node& node) {
  return node.op == Op::kMaxPool ||
         (node.op == Op::kReduce && node.as<Reduction>().function == Function::kMaximum);
}

// The places in a window, starting at input `origin`, that lie inside an input of `size`.
struct Overlap {
  int begin;
  int end;
};
inline Overlap overlap(int origin, int window, int size) {
  return {std::max(0, -origin), std::min(window, size - origin)};
}

struct Kernels {
  std::string target;
  std::size_t lanes;
  RegisterBlock block;  // of tiled_conv

  // Weights are [block][in][row][column][out within the block]; a last odd channel is a block of 1.
  void (*conv)(const Geometry&, const float* weights, const float* bias, const float* in,
               float* out);
  // The same, and max_pool() with a ReLU and 2x2 windows, on each pair of rows while it is in
  // cache.
  void (*conv_and_halve)(const Geometry&, const float* weights, const float* bias, const float* in,
                         float* out, float* pooled, float* choice);
  void (*tiled_conv)(const TiledLayer&, const float* in, const Epilogue&, float* workspace);
  // Weights are [block][in][out within the block], and both they and the bias are padded to blocks.
  void (*dense)(int inputs, int outputs, const float* weights, const float* bias, const float* in,
                float* out);
  void (*divide)(std::size_t size, float divisor, const float* in, float* out);
  void (*affine)(std::size_t size, float centre, float scale, const float* in, float* out);
  void (*add)(std::size_t size, const float* a, const float* b, float* out);
  void (*add_scaled)(std::size_t size, float weight, const float* in, float* sum);
  void (*relu)(std::size_t size, const float* in, float* out, LaneBits* off);
  void (*relu_backward)(std::size_t size, const LaneBits* off, const float* d_out, float* d_in);
  // `choice` gets a code for the place of the first maximum in the window. With `rectify`, a ReLU
  // before the pool is applied too, and no place is chosen where it lets no gradient through.
  void (*max_pool)(const Geometry&, bool rectify, const float* in, float* out, float* choice);
  void (*max_pool_backward)(const Geometry&, const float* choice, const float* d_out, float* d_in);
  // From the gradient of a halving pool's output to that of the input of the convolution before it.
  // Tables are [in][out][row][column][place in the pool].
  void (*unpool_conv)(const Geometry& conv, const float* tables, const float* choice,
                      const float* d_pooled, float* d_in);
  // Writes three vectors: the mean, the minimum and the maximum of one channel.
  void (*summarise)(Shape, bool rectify, const float* channel, float* summary);
  // These add, over all lanes, to gradients in the graph's own order. The input is already padded.
  void (*learn_conv)(const Geometry&, const float* in, const float* d_out, float* d_weights);
  void (*learn_dense)(int inputs, int outputs, const float* in, const float* d_out,
                      float* d_weights);
  void (*learn_bias)(Shape, const float* d_out, float* d_bias);
};

// Throws an InputError where `target` is not available.
const Kernels& kernels_for(const std::string& target);
// One set for each instruction set that this CPU runs, best first.
const std::vector<Kernels>& available_kernels();

}  // namespace dxrun::lanes
