#pragma once

#include <algorithm>

#include "backend/onednn/kernels.hpp"
#include "model/node.hpp"

namespace dxrun::onednn {

// The part of a window that lies on the image, along one axis without dilation.
struct Overlap {
  Overlap(Axis axis, Index side, Index output) {
    const Index start = (output * axis.stride) - axis.pad_before;
    first = std::max<Index>(start, 0);
    skipped = first - start;
    count = std::min(start + axis.size, side) - first;
  }

  Index first;    // on the image
  Index skipped;  // places of the window before that
  Index count;
};

// The cells under a window, in an image of `dims` that has its channels innermost.
template <class Value>
Cells<Value> cells_of(Value* image, const Dims& dims, Overlap rows, Overlap columns) {
  const Index row_stride = dims[3] * dims[1];
  return {image + (rows.first * row_stride) + (columns.first * dims[1]), rows.count, columns.count,
          row_stride, dims[1]};
}

// Zeroes an image just ahead of the windows that are added to it, while those rows stay in cache.
class Clearer {
 public:
  Clearer(float* image, Index size) : next_{image}, end_{image + size} {}

  void reach(const Cells<float>& cells) {
    float* end = cells.first + (cells.rows * cells.row_stride);
    if (end > next_) clear(std::min(end + cells.row_stride, end_));
  }
  void finish() { clear(end_); }

 private:
  void clear(float* end) { next_ = std::fill_n(next_, end - next_, 0.0F); }

  float* next_;
  float* end_;
};

}  // namespace dxrun::onednn
