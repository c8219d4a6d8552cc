// The nodes in which little time is spent. Arrays are laid out as for the kernels, and a result may
// be written over its argument, except by softmax().
#pragma once

#include "backend/lanes/kernels.hpp"

namespace dxrun::lanes {

void softmax(std::size_t size, std::size_t lanes, const float* in, float* out);
void softmax_backward(std::size_t size, std::size_t lanes, const float* out, const float* d_out,
                      float* d_in);

// A division, an affine map or a unary function. Only the last needs `in` on the way back.
void elementwise(const Node& node, const Kernels& kernels, const float* in, float* out);
void elementwise_backward(const Node& node, const Kernels& kernels, const float* in,
                          const float* d_out, float* d_in);

// The nodes whose elements are weighted sums of a few of their operands': gathers, padding with
// zeros, concatenations and average pools.

bool is_linear_map(const Node& node);

enum class Direction : std::uint8_t { kForward, kBackward };

// Adds one operand's part to the node's values, or the node's gradient to that operand's.
void add_linear_map(const Graph& graph, const Node& node, std::size_t operand,
                    const Kernels& kernels, Direction direction, const float* from, float* to);

}  // namespace dxrun::lanes
