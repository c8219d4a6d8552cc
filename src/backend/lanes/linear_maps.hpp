#pragma once

#include "backend/lanes/kernels.hpp"

// The nodes whose elements are weighted sums of a few of their operands': gathers, padding with
// zeros, concatenations and average pools.
namespace dxrun::lanes {

bool is_linear_map(const Node& node);

enum class Direction : std::uint8_t { kForward, kBackward };

// Adds one operand's part to the node's values, or the node's gradient to that operand's.
void add_linear_map(const Graph& graph, const Node& node, std::size_t operand,
                    const Kernels& kernels, Direction direction, const float* from, float* to);

}  // namespace dxrun::lanes
