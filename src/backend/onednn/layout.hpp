#pragma once

#include <optional>

#include "backend/onednn/arrays.hpp"
#include "model/node.hpp"

namespace dxrun::onednn {

// A tensor in memory. It fills its array, with its axes in any order.
struct View {
  ArrayId array = -1;
  Dims dims;
  Dims strides;

  // Its axes, outermost first.
  Dims order() const;
  View transposed(const Dims& axes) const;
  // Empty where the values would have to move.
  std::optional<View> reshaped(const Dims& new_dims) const;
  // Whether it has these strides on every axis that is longer than 1.
  bool fits(const Dims& other_strides) const;
  // With 0 for each axis of extent 1, so that it repeats along those.
  Dims repeating_strides() const;
};

// For a tensor whose axes lie in that order, outermost first.
Dims strides_in_order(const Dims& dims, const Dims& order);
Dims row_major(const Dims& dims);

// Where a block of elements lies in an array. Along a stride of 0, it has one place for all.
struct Region {
  Dims strides;
  std::int64_t first = 0;
};

// Copies a block from one array to another, or adds it there.
class Move {
 public:
  Move(const Dims& dims, const Region& from, const Region& to);

  Move reversed() const;
  void copy(const float* from, float* to) const { run(0, from + from_, to + to_, 1, false); }
  void add(const float* from, float* to, float scale = 1) const {
    run(0, from + from_, to + to_, scale, true);
  }

 private:
  struct Loop {
    std::int64_t count;
    std::int64_t from;
    std::int64_t to;
  };

  void run(std::size_t depth, const float* from, float* to, float scale, bool adds) const;

  std::vector<Loop> loops_;  // at least two, outermost first
  std::int64_t from_;
  std::int64_t to_;
};

}  // namespace dxrun::onednn
