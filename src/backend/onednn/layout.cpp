#include "backend/onednn/layout.hpp"

#include <algorithm>
#include <ranges>

#include "backend/onednn/kernels.hpp"
#include "base/ranges.hpp"

namespace dxrun::onednn {

Dims View::order() const {
  auto axes = indices_below<std::int64_t>(dims.size());
  std::ranges::stable_sort(axes, std::greater{}, [&](auto axis) { return strides[axis]; });
  return axes;
}

View View::transposed(const Dims& axes) const {
  return {array, to_vector(axes, [&](auto axis) { return dims[axis]; }),
          to_vector(axes, [&](auto axis) { return strides[axis]; })};
}

// Neighbouring axes that also follow each other in memory form a run, which may be cut anew.
std::optional<View> View::reshaped(const Dims& new_dims) const {
  struct Run {
    std::int64_t extent;
    std::int64_t stride;
  };
  std::vector<Run> runs{{1, elements_of(dims)}};
  for (std::size_t axis = 0; axis < dims.size(); ++axis) {
    if (dims[axis] == 1) continue;
    if (runs.back().stride != dims[axis] * strides[axis]) runs.push_back({1, 0});
    runs.back() = {runs.back().extent * dims[axis], strides[axis]};
  }
  View result{array, new_dims, Dims(new_dims.size())};
  for (auto axis = new_dims.size(); axis-- > 0;) {
    if (runs.back().extent == 1 && runs.size() > 1) runs.pop_back();
    auto& [extent, stride] = runs.back();
    if (extent % new_dims[axis] != 0) return {};
    result.strides[axis] = stride;
    extent /= new_dims[axis];
    stride *= new_dims[axis];
  }
  return result;
}

bool View::fits(const Dims& other_strides) const {
  for (std::size_t axis = 0; axis < dims.size(); ++axis) {
    if (dims[axis] > 1 && strides[axis] != other_strides[axis]) return false;
  }
  return true;
}

Dims View::repeating_strides() const {
  return to_vector(indices_below(dims.size()),
                   [&](auto axis) { return dims[axis] > 1 ? strides[axis] : 0; });
}

Dims strides_in_order(const Dims& dims, const Dims& order) {
  Dims strides(dims.size());
  std::int64_t stride = 1;
  for (const auto axis : order | std::views::reverse) {
    strides[axis] = stride;
    stride *= dims[axis];
  }
  return strides;
}

Dims row_major(const Dims& dims) {
  return strides_in_order(dims, indices_below<std::int64_t>(dims.size()));
}

Move::Move(const Dims& dims, const Region& from, const Region& to)
    : loops_(2, {1, 0, 0}), from_{from.first}, to_{to.first} {
  constexpr std::int64_t kShortestLoop = 8;
  std::vector<Loop> axes;
  for (std::size_t axis = 0; axis < dims.size(); ++axis) {
    if (dims[axis] > 1) axes.push_back({dims[axis], from.strides[axis], to.strides[axis]});
  }
  std::ranges::stable_sort(axes, std::greater{}, [](const Loop& loop) {
    return std::abs(loop.to != 0 ? loop.to : loop.from);
  });
  for (const auto& axis : axes) {
    auto& outer = loops_.back();
    if (outer.from == axis.count * axis.from && outer.to == axis.count * axis.to) {
      outer = {outer.count * axis.count, axis.from, axis.to};
    } else {
      loops_.push_back(axis);
    }
  }
  auto& outer = loops_[loops_.size() - 2];
  if (loops_.back().count < std::min(kShortestLoop, outer.count)) std::swap(outer, loops_.back());
}

Move Move::reversed() const {
  auto back = *this;
  std::swap(back.from_, back.to_);
  for (auto& loop : back.loops_) std::swap(loop.from, loop.to);
  return back;
}

void Move::run(std::size_t depth, const float* from, float* to, float scale, bool adds) const {
  const auto& outer = loops_[depth];
  if (const auto& inner = loops_.back(); depth + 2 == loops_.size()) {
    return kernels().move(outer.count, inner.count, {from, outer.from, inner.from},
                          {to, outer.to, inner.to}, scale, adds);
  }
  for (std::int64_t i = 0; i < outer.count; ++i)
    run(depth + 1, from + (i * outer.from), to + (i * outer.to), scale, adds);
}

}  // namespace dxrun::onednn
