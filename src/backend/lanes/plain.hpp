#pragma once

#include "model/graph.hpp"

// The nodes in which little time is spent, as plain loops. Arrays are laid out as for the kernels.
namespace dxrun::lanes {

void softmax(std::size_t size, std::size_t lanes, const float* in, float* out);
// In place.
void softmax_backward(std::size_t size, std::size_t lanes, const float* out, float* gradient);

// Whether the next two serve it.
bool is_plain(const Node& node);

// `source` is the node that `node` reads, and `in` its values.
void plain_forward(const Node& node, const Node& source, std::size_t lanes, const float* in,
                   float* out);
void plain_backward(const Node& node, const Node& source, std::size_t lanes, const float* in,
                    const float* d_out, float* d_in);

}  // namespace dxrun::lanes
