#pragma once

#include <cstddef>
#include <cstdint>

#include "backend/winograd.hpp"
#include "model/functions.hpp"

// What oneDNN lacks, or computes otherwise than the other back ends: its ReLU and its max pool turn
// NaN into a number. Images are [row][column][channel].
namespace dxrun::onednn {

using Index = std::int64_t;

template <class Value>
struct Strided {
  Value* first;
  Index row_stride;
  Index column_stride = 1;
};

// The places of an image that one window covers.
template <class Value>
struct Cells {
  Value* first;
  Index rows;
  Index columns;
  Index row_stride;
  Index channels;
};

struct Kernels {
  // These work element by element, run on to the end of a vector, and may work in place.
  void (*unary)(Unary function, Index size, const float* x, float* y);
  void (*unary_backward)(Unary function, Index size, const float* x, const float* dy, float* dx);
  void (*binary)(Function function, Index size, const float* a, const float* b, float* y);
  void (*select)(Index size, const float* condition, const float* a, const float* b, float* y);
  // Sets a bit of `clipped` for each value that is at a bound. A bound of NaN is never met.
  void (*clip)(float low, float high, Index size, const float* x, float* y, std::uint8_t* clipped);
  void (*clip_backward)(Index size, const std::uint8_t* clipped, const float* dy, float* dx);
  void (*to_bf16)(Index size, const float* x, void* y);

  // to = scale * from, or with `adds`, to += scale * from.
  void (*move)(Index rows, Index columns, Strided<const float> from, Strided<float> to, float scale,
               bool adds);
  // The sum of each column, then the least values, then the greatest.
  void (*summarise)(Index rows, Index columns, const float* x, float* summaries);

  // Each takes one row.
  void (*softmax)(Index size, const float* x, float* y);
  void (*softmax_backward)(Index size, const float* y, const float* dy, float* dx);
  void (*layer_norm)(Index size, float epsilon, const float* scales, const float* bias,
                     const float* x, float* y);
  void (*layer_norm_backward)(Index size, float epsilon, const float* scales, const float* x,
                              const float* dy, float* dx);
  // y = weights * x + bias, for weights of [row][column].
  void (*multiply_vector)(Index rows, Index columns, const float* weights, const float* bias,
                          const float* x, float* y);
  // y = x * weights, which skips the rows whose x is 0.
  void (*weigh_rows)(Index rows, Index columns, const float* weights, const float* x, float* y);

  // Each takes one window. A winner is the number of the first cell with the maximum.
  void (*max_pool)(Cells<const float> x, float* y, float* winners);
  void (*max_pool_backward)(const float* winners, const float* dy, Cells<float> dx);

  // Each takes one tile, with a pointer for each place, and channels that fill whole vectors.
  // Points are [point][channel].
  void (*transform_patch)(Index channels, const float* const* patch, Strided<float> points);
  void (*transform_products)(Index channels, Strided<const float> points, const float* bias,
                             float* const* tile);
  // y = x * weights, for weights of [panel][depth][column within the panel].
  void (*multiply)(Index rows, Index depth, Index panels, const float* x, const float* weights,
                   float* y);
  Index panel;  // columns
};

// For the instruction set that oneDNN uses.
const Kernels& kernels();

}  // namespace dxrun::onednn
