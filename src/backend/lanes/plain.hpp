#pragma once

#include "backend/lanes/kernels.hpp"

// The nodes in which little time is spent. Arrays are laid out as for the kernels, and a result may
// be written over its argument, except by softmax().
namespace dxrun::lanes {

void softmax(std::size_t size, std::size_t lanes, const float* in, float* out);
void softmax_backward(std::size_t size, std::size_t lanes, const float* out, const float* d_out,
                      float* d_in);

// A division, an affine map or a unary function. Only the last needs `in` on the way back.
void elementwise(const Node& node, const Kernels& kernels, const float* in, float* out);
void elementwise_backward(const Node& node, const Kernels& kernels, const float* in,
                          const float* d_out, float* d_in);

}  // namespace dxrun::lanes
