// Operators by which models of text work out positions and masks. They take only constants.
#include "model/onnx/call.hpp"

namespace dxrun::onnx {
namespace {

// Where an element lies along one axis of a tensor.
struct Line {
  std::int64_t first;  // the element at its start
  std::int64_t stride;
  std::int64_t place;

  Line(const Tensor& x, int axis, std::int64_t element)
      : first{element}, stride{strides_of(x.dims)[axis]}, place{element / stride % x.dims[axis]} {
    first -= place * stride;
  }
  std::int64_t operator[](std::int64_t other) const { return first + (other * stride); }
};

Tensor cumulative_sum(Call& call) {
  const auto& x = call.constant(0);
  const int axis = axis_in(x.rank(), to_integer(call.value(1)));
  call.require("exclusive", 0);
  call.require("reverse", 0);
  std::vector<double> sums;
  return call.build.generate(x.type, x.dims, [&](std::int64_t i) {
    const Line line{x, axis, i};
    return sums.emplace_back(x.at(i) + (line.place > 0 ? sums[line[line.place - 1]] : 0));
  });
}

Tensor place_of_largest(Call& call) {
  const auto& x = call.constant(0);
  if (x.size() == 0) throw InputError{"has no values to choose from"};
  const int axis = axis_in(x.rank(), call.integer("axis", 0));
  call.require("select_last_index", 0);
  auto dims = x.dims;
  dims[axis] = 1;
  const auto places = call.build.generate(Type::kInt64, dims, [&](std::int64_t i) {
    const Line line{x, axis, strided_offset(i, dims, strides_of(x.dims))};
    return static_cast<double>(std::ranges::max(
        counting(x.dims[axis]), {}, [&](std::int64_t place) { return x.at(line[place]); }));
  });
  if (call.integer("keepdims", 1) == 0) dims.erase(dims.begin() + axis);
  return call.build.reshape(places, dims);
}

Tensor gather_elements(Call& call) {
  const auto& x = call.constant(0);
  const auto& indices = call.constant(1);
  const int axis = axis_in(x.rank(), call.integer("axis", 0));
  auto room = x.dims;
  if (indices.rank() == x.rank()) room[axis] = indices.dims[axis];
  if (!std::ranges::equal(indices.dims, room, std::less_equal{}))
    throw InputError{"its indices do not fit an input of shape " + text_of(x.dims)};
  auto strides = strides_of(x.dims);
  const auto step = std::exchange(strides[axis], 0);
  return call.build.generate(x.type, indices.dims, [&](std::int64_t i) {
    auto index = to_integer(indices.at(i));
    index += index < 0 ? x.dims[axis] : 0;
    if (index < 0 || index >= x.dims[axis])
      throw InputError{"reads past axis {} of shape {}", axis, text_of(x.dims)};
    return x.at(strided_offset(i, indices.dims, strides) + (index * step));
  });
}

Tensor triangle(Call& call) {
  const auto& x = call.constant(0);
  if (x.rank() < 2) throw InputError{"needs a matrix"};
  const double diagonal = call.has(1) ? call.value(1) : 0;
  const bool upper = call.integer("upper", 1) != 0;
  return call.build.generate(x.type, x.dims, [&](std::int64_t i) {
    const auto above =
        static_cast<double>(Line{x, x.rank() - 1, i}.place - Line{x, x.rank() - 2, i}.place);
    return (upper ? above >= diagonal : above <= diagonal) ? x.at(i) : 0;
  });
}

}  // namespace

Lowerings position_operators() {
  return {{"ArgMax", place_of_largest},
          {"CumSum", cumulative_sum},
          {"GatherElements", gather_elements},
          {"Trilu", triangle}};
}

}  // namespace dxrun::onnx
