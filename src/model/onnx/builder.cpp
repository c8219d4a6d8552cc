#include "model/onnx/builder.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/error.hpp"

namespace dxrun::onnx {
namespace {

Precision precision_of(Type type) {
  if (type == Type::kFloat16) return Precision::kFp16;
  return type == Type::kBfloat16 ? Precision::kBf16 : Precision::kFp32;
}

Dims repeating_strides(Dims dims, std::size_t rank) {
  dims.insert(dims.begin(), rank - dims.size(), 1);
  auto strides = strides_of(dims);
  for (std::size_t axis = 0; axis < rank; ++axis) {
    if (dims[axis] == 1) strides[axis] = 0;
  }
  return strides;
}

// The values that a node holds, leaving out lists that have only one for each axis.
std::int64_t values_in(const Node& node) {
  switch (node.op) {
    case Op::kAffine:
      return std::ssize(node.as<Affine>().scales);
    case Op::kAveragePool:
      return std::ssize(node.as<AveragePool>().scales);
    case Op::kConstant:
      return std::ssize(node.as<Constant>().values);
    case Op::kGather:
      return std::ssize(node.as<Gather>().indices);
    case Op::kQuantize:
    case Op::kRequantize:
      return std::ssize(node.as<Quantization>().grid.scales);
    default:
      return std::ssize(node.weights);
  }
}

// It takes a few rows at a time, so that each cache line is used whole.
std::vector<float> transposed(const std::vector<float>& matrix, std::int64_t rows) {
  constexpr std::int64_t kBand = 16;
  const auto columns = std::ssize(matrix) / std::max<std::int64_t>(rows, 1);
  std::vector<float> turned(matrix.size());
  for (std::int64_t first = 0; first < rows; first += kBand) {
    for (std::int64_t column = 0; column < columns; ++column) {
      for (auto row = first; row < std::min(first + kBand, rows); ++row)
        turned[(column * rows) + row] = matrix[(row * columns) + column];
    }
  }
  return turned;
}

}  // namespace

Builder::Builder(std::int64_t stored) : allowance_{(8 * stored) + (1 << 25)} {}

void Builder::charge(std::int64_t values) {
  allowance_ -= values;
  if (allowance_ < 0)
    throw InputError{"computes more constants than the limit of 2^25 and 8 times the file's own"};
}

TensorId Builder::record(Node node, Type type) {
  check_size(node.dims);
  if (elements_of(node.dims) == 0)
    throw Unsupported{"makes an empty tensor, which is not supported"};
  if (nodes_.size() == 10 * kMostOperators) throw InputError{"passes the limit of 1,000,000 steps"};
  charge(values_in(node));
  node.name = name_;
  node.precision = precision_of(type);
  nodes_.push_back(std::move(node));
  return static_cast<TensorId>(nodes_.size()) - 1;
}

Program Builder::finish(const Tensor& result) {
  if (result.is_constant()) throw InputError{"its output does not depend on its input"};
  nodes_.resize(result.node + 1);
  return std::move(nodes_);
}

Tensor Builder::add(Node node, const std::vector<Tensor>& operands) {
  if (std::ranges::all_of(operands, &Tensor::is_constant))
    throw Unsupported{"is not supported on constants alone; export with constant folding"};
  // A constant or a comparison takes the type of what it is combined with.
  const auto leader = std::ranges::max(operands, {}, [](const Tensor& operand) {
    return (is_real(operand.type) ? 2 : 0) + (operand.is_constant() ? 0 : 1);
  });
  for (const auto& operand : operands) {
    node.operands.push_back(operand.is_constant()
                                ? record({.op = Op::kConstant,
                                          .attributes = Constant{floats_of(operand)},
                                          .dims = operand.dims},
                                         operand.type)
                                : operand.node);
  }
  Tensor result{leader.type, node.dims};
  result.node = record(std::move(node), leader.type);
  return result;
}

Tensor Builder::input(Dims dims) {
  const auto id = record({.dims = dims}, Type::kFloat);
  return {.type = Type::kFloat, .dims = std::move(dims), .node = id};
}

Tensor Builder::generate(Type type, Dims dims,
                         const std::function<double(std::int64_t)>& value_at) {
  check_size(dims);
  Tensor result{type, std::move(dims)};
  charge(result.size());
  if (is_wide(type)) {
    Dims values(result.size());
    for (std::int64_t i = 0; auto& value : values) value = to_integer(value_at(i++));
    result.integers = std::make_shared<const Dims>(std::move(values));
    return result;
  }
  std::vector<float> values(result.size());
  for (std::int64_t i = 0; auto& value : values) {
    const auto exact = static_cast<float>(value_at(i++));
    if (type == Type::kBool) {
      value = exact != 0 ? 1 : 0;
    } else {
      value = is_real(type) ? round_to(precision_of(type), exact) : std::trunc(exact);
    }
  }
  result.floats = std::make_shared<const std::vector<float>>(std::move(values));
  return result;
}

Tensor Builder::compute(Type type, const std::vector<Tensor>& operands,
                        const std::function<double(std::span<const double>)>& function) {
  Dims dims;
  for (const auto& operand : operands) dims = broadcast_dims(dims, operand.dims);
  std::vector<Dims> strides;
  for (const auto& operand : operands)
    strides.push_back(repeating_strides(operand.dims, dims.size()));
  std::vector<double> values(operands.size());
  return generate(type, dims, [&](std::int64_t index) {
    for (std::size_t i = 0; i < values.size(); ++i)
      values[i] = operands[i].at(strided_offset(index, dims, strides[i]));
    return function(values);
  });
}

Tensor Builder::cast(const Tensor& x, Type type) {
  if (x.type == type) return x;
  if (x.is_constant()) return generate(type, x.dims, [&](std::int64_t i) { return x.at(i); });
  auto result = x;
  if (type == Type::kBool) {
    result = binary(Function::kLess, scalar(0), unary(x, {Function::kAbs}));
  } else if (!is_real(type)) {
    throw Unsupported{
        "turns values that depend on the input into integers, which have no gradient"};
  }
  result.type = type;
  return precision_of(type) == Precision::kFp32 ? result : unary(result, {Function::kIdentity});
}

Tensor Builder::unary(const Tensor& x, Unary function) {
  const auto type = function.function == Function::kIsNan ? Type::kBool : x.type;
  if (x.is_constant())
    return generate(type, x.dims, [&](std::int64_t i) { return function(x.at(i)); });
  const bool rectifies =
      function.function == Function::kClip && function.low() == 0 && function.high() == INFINITY;
  auto result = rectifies ? add({.op = Op::kRelu, .dims = x.dims}, {x})
                          : add({.op = Op::kUnary, .attributes = function, .dims = x.dims}, {x});
  result.type = type;
  return result;
}

Tensor Builder::broadcast(Node node, std::vector<Tensor> operands) {
  for (const auto& operand : operands) node.dims = broadcast_dims(node.dims, operand.dims);
  for (auto& operand : operands) operand = with_rank(operand, static_cast<int>(node.dims.size()));
  return add(std::move(node), operands);
}

std::optional<Tensor> Builder::as_affine(Function function, const Tensor& a, const Tensor& b) {
  const auto& x = a.is_constant() ? b : a;
  const auto& constant = a.is_constant() ? a : b;
  if (!constant.is_constant() || broadcast_dims(x.dims, constant.dims) != x.dims) return {};
  const auto dims = with_rank(constant, x.rank()).dims;
  const auto longest = std::ranges::find(dims, constant.size());
  if (longest == dims.end()) return {};
  auto centres = floats_of(constant);
  std::vector<float> scales(centres.size(), 1);
  if (function == Function::kAdd) {
    for (auto& centre : centres) centre = -centre;
  } else if (function == Function::kSubtract) {
    if (a.is_constant()) std::ranges::fill(scales, -1.0F);
  } else if (function == Function::kMultiply ||
             (function == Function::kDivide && b.is_constant())) {
    scales = std::exchange(centres, std::vector<float>(centres.size()));
    for (auto& scale : scales) scale = function == Function::kDivide ? 1 / scale : scale;
  } else {
    return {};
  }
  return affine(x, static_cast<int>(longest - dims.begin()), std::move(centres), std::move(scales));
}

Tensor Builder::binary(Function function, const Tensor& a, const Tensor& b) {
  const bool compares = function == Function::kEqual || function == Function::kLess;
  if (a.is_constant() && b.is_constant()) {
    return compute(compares ? Type::kBool : a.type, {a, b},
                   [&](auto values) { return combine(function, values[0], values[1]); });
  }
  if (const auto simple = as_affine(function, a, b)) return *simple;
  if (b.is_constant() && b.size() == 1 && b.rank() <= a.rank()) {
    const auto number = static_cast<float>(b.at(0));
    if (function == Function::kPower) return unary(a, {Function::kRaise, number});
    if (function == Function::kMaximum) return unary(a, {Function::kClip, number, INFINITY});
    if (function == Function::kMinimum) return unary(a, {Function::kClip, -INFINITY, number});
  }
  auto result = broadcast({.op = Op::kBinary, .attributes = Binary{function}}, {a, b});
  if (compares) result.type = Type::kBool;
  return result;
}

Tensor Builder::where(const Tensor& condition, const Tensor& a, const Tensor& b) {
  const std::vector operands{condition, a, b};
  if (!std::ranges::all_of(operands, &Tensor::is_constant))
    return broadcast({.op = Op::kWhere}, operands);
  return compute(a.type, operands, [](auto values) { return values[values[0] != 0 ? 1 : 2]; });
}

Tensor Builder::affine(const Tensor& x, int axis, std::vector<float> centres,
                       std::vector<float> scales) {
  if (axis >= x.rank() || centres.size() != scales.size() ||
      (scales.size() != 1 && std::ssize(scales) != x.dims[axis])) {
    throw InputError{"its parameters do not fit an input of shape " + text_of(x.dims)};
  }
  Affine rule{axis, std::move(centres), std::move(scales)};
  return add({.op = Op::kAffine, .attributes = std::move(rule), .dims = x.dims}, {x});
}

Tensor Builder::reduce(const Tensor& x, Function function, const Dims& axes) {
  if (axes.empty()) return x;
  if (x.size() == 0) throw Unsupported{"reduces an empty tensor, which is not supported"};
  auto dims = x.dims;
  Dims over(dims.size(), 1);
  for (const auto axis : axes) {
    dims[axis] = 1;
    over[axis] = x.dims[axis];
  }
  if (!x.is_constant())
    return add({.op = Op::kReduce, .attributes = Reduction{function, axes}, .dims = dims}, {x});
  charge(x.size());
  const auto strides = strides_of(x.dims);
  const bool mean = function == Function::kMean;
  const auto count = elements_of(over);
  return generate(x.type, dims, [&](std::int64_t index) {
    const auto first = strided_offset(index, dims, strides);
    double total = x.at(first);
    for (std::int64_t i = 1; i < count; ++i)
      total = combine(mean ? Function::kAdd : function, total,
                      x.at(first + strided_offset(i, over, strides)));
    return mean ? total / static_cast<double>(count) : total;
  });
}

// A matrix product and no dense node, which would count as a layer.
Tensor Builder::mix_along(const Tensor& x, int axis, const Tensor& weights) {
  const auto matrix = with_rank(x, 2);
  const int rank = matrix.rank();
  auto order = counting(rank);
  std::swap(order[axis + rank - x.rank()], order.back());
  const auto turned = transpose(matrix, order);
  auto dims = turned.dims;
  dims.back() = weights.dims.back();
  const auto product = add({.op = Op::kMatMul, .dims = dims}, {turned, with_rank(weights, rank)});
  dims = x.dims;
  dims[axis] = weights.dims.back();
  return reshape(transpose(product, order), dims);
}

Tensor Builder::reshape(Tensor x, Dims dims) {
  check_size(dims);
  if (elements_of(dims) != x.size())
    throw InputError{"cannot reshape {} to {}", text_of(x.dims), text_of(dims)};
  if (!x.is_constant() && dims != x.dims)
    return add({.op = Op::kReshape, .dims = std::move(dims)}, {x});
  x.dims = std::move(dims);
  return x;
}

Tensor Builder::with_rank(const Tensor& x, int rank) {
  auto dims = x.dims;
  dims.insert(dims.begin(), std::max(rank - x.rank(), 0), 1);
  return reshape(x, dims);
}

Tensor Builder::transpose(const Tensor& x, const Dims& order) {
  if (order.size() != x.dims.size() || !std::ranges::is_permutation(order, counting(x.rank())))
    throw InputError{"cannot order the axes of {} as {}", text_of(x.dims), text_of(order)};
  const auto dims = permuted(x.dims, order);
  const auto strides = permuted(strides_of(x.dims), order);
  if (!x.is_constant())
    return add({.op = Op::kTranspose, .attributes = Transpose{order}, .dims = dims}, {x});
  if (!x.has_values()) return {x.type, dims};
  if (x.floats && order == Dims{1, 0}) {  // most of a transformer's weights come this way
    charge(x.size());
    return {x.type, dims,
            std::make_shared<const std::vector<float>>(transposed(*x.floats, dims[1]))};
  }
  return generate(x.type, dims,
                  [&](std::int64_t i) { return x.at(strided_offset(i, dims, strides)); });
}

Tensor Builder::gather(const Tensor& x, int axis, Dims indices) {
  const auto extent = x.dims[axis];
  if (std::ranges::any_of(indices, [&](std::int64_t i) { return i < 0 || i >= extent; }))
    throw InputError{"reads past axis {} of shape {}", axis, text_of(x.dims)};
  if (std::ssize(indices) == extent && indices == counting(extent)) return x;
  auto dims = x.dims;
  const auto count = dims[axis] = std::ssize(indices);
  if (!x.is_constant())
    return add({.op = Op::kGather, .attributes = Gather{axis, std::move(indices)}, .dims = dims},
               {x});
  const auto inner = strides_of(x.dims)[axis];
  return generate(x.type, dims, [&](std::int64_t i) {
    return x.at((((i / inner / count * extent) + indices[i / inner % count]) * inner) +
                (i % inner));
  });
}

Tensor Builder::concat(const std::vector<Tensor>& parts, int axis) {
  auto dims = parts.front().dims;
  dims[axis] = 0;
  std::vector<Tensor> filled;
  Dims starts;
  for (const auto& part : parts) {
    auto fitting = dims;
    if (part.rank() > axis) fitting[axis] = part.dims[axis];
    if (part.dims != fitting)
      throw InputError{"cannot join {} and {}", text_of(parts.front().dims), text_of(part.dims)};
    if (part.size() > 0) {
      filled.push_back(part);
      starts.push_back(dims[axis]);
    }
    dims[axis] += part.dims[axis];
  }
  if (filled.size() == 1) return filled.front();
  if (!std::ranges::all_of(filled, &Tensor::is_constant))
    return add({.op = Op::kConcat, .attributes = Concat{axis}, .dims = dims}, filled);
  check_size(dims);
  const auto inner = strides_of(dims)[axis];
  return generate(parts.front().type, dims, [&](std::int64_t i) {
    const auto place = i / inner % dims[axis];
    const auto which = std::ranges::upper_bound(starts, place) - starts.begin() - 1;
    const auto& part = filled[which];
    return part.at((((i / inner / dims[axis] * part.dims[axis]) + place - starts[which]) * inner) +
                   (i % inner));
  });
}

Tensor Builder::expand(const Tensor& x, const Dims& dims) {
  const auto full = broadcast_dims(x.dims, dims);
  if (elements_of(full) == x.size()) return reshape(x, full);
  if (!x.is_constant()) return broadcast({.op = Op::kExpand, .dims = full}, {x});
  const auto strides = repeating_strides(x.dims, full.size());
  return generate(x.type, full,
                  [&](std::int64_t i) { return x.at(strided_offset(i, full, strides)); });
}

}  // namespace dxrun::onnx
