#include "model/onnx/tensors.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/error.hpp"
#include "base/ranges.hpp"

namespace dxrun::onnx {

std::int64_t to_integer(double value) {
  return std::isnan(value) ? 0 : static_cast<std::int64_t>(std::clamp(value, -0x1p62, 0x1p62));
}

std::string text_of(const Dims& dims) { return fmt::format("[{}]", fmt::join(dims, ", ")); }

Dims strides_of(const Dims& dims) {
  Dims strides(dims.size(), 1);
  for (auto axis = std::ssize(dims) - 2; axis >= 0; --axis)
    strides[axis] = strides[axis + 1] * dims[axis + 1];
  return strides;
}

Dims permuted(const Dims& values, const Dims& order) {
  return to_vector(order, [&](std::int64_t axis) { return values[axis]; });
}

Dims counting(std::int64_t count, std::int64_t first) {
  Dims numbers(count);
  std::iota(numbers.begin(), numbers.end(), first);
  return numbers;
}

const Tensor* stored_tensor(const Document& document, const std::string& name) {
  if (const auto stored = document.initializers.find(name); stored != document.initializers.end())
    return &stored->second;
  for (const auto& next : document.operators) {
    if (next.type == "Constant" && contains(next.outputs, name) && !next.attributes.empty())
      return &next.attributes.begin()->second.numbers;
  }
  return nullptr;
}

Tensor integer_list(Dims values) {
  return {Type::kInt64, {std::ssize(values)}, {}, std::make_shared<const Dims>(std::move(values))};
}

Tensor float_tensor(Dims dims, std::vector<float> values) {
  return {Type::kFloat, std::move(dims),
          std::make_shared<const std::vector<float>>(std::move(values))};
}

Tensor scalar(double value) { return float_tensor({}, {static_cast<float>(value)}); }

Dims integers_of(const Tensor& tensor) {
  Dims values(tensor.size());
  for (std::int64_t i = 0; auto& value : values) value = to_integer(tensor.at(i++));
  return values;
}

std::vector<float> floats_of(const Tensor& tensor) {
  return tensor.floats ? *tensor.floats
                       : std::vector<float>(tensor.integers->begin(), tensor.integers->end());
}

void check_size(const Dims& dims) {
  double size = 1;
  for (const auto extent : dims) {
    if (extent < 0) throw InputError{"makes a tensor of shape " + text_of(dims)};
    size *= std::max(static_cast<double>(extent), 1.0);
  }
  if (dims.size() > kMostAxes) throw InputError{"makes a tensor past the limit of 8 axes"};
  if (size > kMostElements)
    throw InputError{"makes a tensor of shape {}, past the limit of 2^30 values", text_of(dims)};
}

Dims broadcast_dims(Dims a, Dims b) {
  if (a.size() < b.size()) std::swap(a, b);
  auto dims = a;
  for (auto axis = a.size() - b.size(); const auto extent : b) {
    if (dims[axis] != extent && dims[axis] != 1 && extent != 1)
      throw InputError{"shapes {} and {} do not fit", text_of(a), text_of(b)};
    if (extent != 1) dims[axis] = extent;
    ++axis;
  }
  check_size(dims);
  return dims;
}

}  // namespace dxrun::onnx
