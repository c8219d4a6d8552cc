#include <algorithm>
#include <utility>

#include "backend/lanes/plain.hpp"

namespace dxrun::lanes {
namespace {

// Adds `count` neighbouring elements of the operand, from `in` on, to the node's from `out` on.
struct Adder {
  const Kernels& kernels;
  Direction direction;
  const float* from;
  float* to;

  void operator()(std::size_t in, std::size_t out, std::size_t count, float weight = 1) const {
    if (direction == Direction::kBackward) std::swap(in, out);
    kernels.add_scaled(count, weight, from + (in * kernels.lanes), to + (out * kernels.lanes));
  }
};

std::int64_t before_axis(const Dims& dims, int axis) {
  return elements_of(std::span{dims}.first(axis));
}
std::int64_t behind_axis(const Dims& dims, int axis) {
  return elements_of(std::span{dims}.subspan(axis + 1));
}

void gather(const Node& node, const Node& source, const Adder& add) {
  const auto& [axis, indices] = node.as<Gather>();
  const auto run = behind_axis(node.dims, axis);
  for (std::int64_t outer = 0, out = 0, end = before_axis(node.dims, axis); outer < end; ++outer) {
    for (const auto index : indices) {
      add(((outer * source.dims[axis]) + index) * run, out, run);
      out += run;
    }
  }
}

void concatenate(const Graph& graph, const Node& node, std::size_t operand, const Adder& add) {
  const int axis = node.as<Concat>().axis;
  const auto run = behind_axis(node.dims, axis);
  std::int64_t start = 0;
  for (const auto earlier : std::span{node.operands}.first(operand))
    start += graph[earlier].dims[axis];
  const auto count = graph[node.operands[operand]].dims[axis] * run;
  for (std::int64_t outer = 0, end = before_axis(node.dims, axis); outer < end; ++outer)
    add(outer * count, ((outer * node.dims[axis]) + start) * run, count);
}

// `in` and `out` count the places along the axes before `axis`.
void pad(const Node& node, const Node& source, const Adder& add, int axis = 0, std::int64_t in = 0,
         std::int64_t out = 0) {
  const auto extent = source.dims[axis];
  const auto run = behind_axis(source.dims, axis);
  in *= extent;
  out = (out * node.dims[axis]) + node.as<Pad>().before[axis];
  if (run == behind_axis(node.dims, axis)) return add(in * run, out * run, extent * run);
  for (std::int64_t i = 0; i < extent; ++i) pad(node, source, add, axis + 1, in + i, out + i);
}

void average(Geometry geometry, std::span<const float> scales, const Adder& add) {
  const auto& [in, out, window] = geometry;
  std::size_t to = 0;
  for (std::size_t channel = 0; std::cmp_less(channel, out.channels); ++channel) {
    for (int place = 0; std::cmp_less(place, out.area()); ++place, ++to) {
      const int top = (place / out.width * window.rows.stride) - window.rows.pad_before;
      const int left = (place % out.width * window.columns.stride) - window.columns.pad_before;
      for (int y = std::max(top, 0); y < std::min(top + window.rows.size, in.height); ++y) {
        for (int x = std::max(left, 0); x < std::min(left + window.columns.size, in.width); ++x)
          add((((channel * in.height) + y) * in.width) + x, to, 1, scales[place]);
      }
    }
  }
}

}  // namespace

bool is_linear_map(const Node& node) {
  const auto widens = [](const Dims& cells) { return std::ranges::min(cells) >= 0; };
  if (const auto* padding = std::get_if<Pad>(&node.attributes))
    return padding->value == 0 && widens(padding->before) && widens(padding->after);
  if (node.op == Op::kReduce) return node.as<Reduction>().function == Function::kMean;
  return node.op == Op::kGather || node.op == Op::kConcat || node.op == Op::kAveragePool;
}

void add_linear_map(const Graph& graph, const Node& node, std::size_t operand,
                    const Kernels& kernels, Direction direction, const float* from, float* to) {
  const Adder add{kernels, direction, from, to};
  const auto& source = graph[node.operands[operand]];
  switch (node.op) {
    case Op::kGather:
      return gather(node, source, add);
    case Op::kConcat:
      return concatenate(graph, node, operand, add);
    case Op::kPad:
      return pad(node, source, add);
    case Op::kAveragePool:
      return average(pool_geometry(node, source.shape), node.as<AveragePool>().scales, add);
    default:
      return average(pool_geometry(node, source.shape),
                     std::array{1 / static_cast<float>(source.shape.area())}, add);
  }
}

}  // namespace dxrun::lanes
