#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "model/onnx/call.hpp"

namespace dxrun::onnx {
namespace {

constexpr std::int64_t kLongestWindow = 1 << 14;

Weights weights_of(const Tensor& tensor) {
  if (!tensor.floats) throw Unsupported{"its weights are integers, which is not supported"};
  if (!std::ranges::all_of(*tensor.floats, [](float value) { return std::isfinite(value); }))
    throw InputError{"its weights hold NaN or infinity"};
  return {tensor.floats->begin(), tensor.floats->end()};
}

// One value for each of `count` channels.
std::vector<float> parameter(const Call& call, std::size_t input, std::int64_t count) {
  if (call.constant(input).size() != count)
    throw InputError{"input {} must hold {} values", input, count};
  const auto values = weights_of(call[input]);
  return {values.begin(), values.end()};
}

// A signal is taken as an image of one row.
Tensor as_image(Call& call, const Tensor& x) {
  if (x.rank() == 4) return x;
  if (x.rank() != 3) throw Unsupported{"only one or two spatial axes are supported"};
  return call.build.reshape(x, {x.dims[0], x.dims[1], 1, x.dims[2]});
}

// Adds a convolution or a pool, and gives it the axes of the call's input.
Tensor slide(Call& call, Node node, const Tensor& image, std::int64_t channels) {
  const auto [rows, columns] = node.window();
  auto dims = node.dims = {image.dims[0], channels, rows.output(static_cast<int>(image.dims[2])),
                           columns.output(static_cast<int>(image.dims[3]))};
  if (elements_of(std::span{dims}.subspan(2)) == 0)
    throw InputError{"its window does not fit an input of shape " + text_of(call[0].dims)};
  if (call[0].rank() == 3) dims.erase(dims.begin() + 2);
  return call.build.reshape(call.build.add(std::move(node), {image}), dims);
}

Window read_window(Call& call, const Dims& kernel) {
  const auto sides = std::span{call[0].dims}.subspan(2);
  const auto count = sides.size();
  const auto read = [&](const std::string& name, const Dims& fallback, std::int64_t least,
                        std::size_t size) {
    auto values = call.list(name).value_or(fallback);
    if (values.size() != size || std::ranges::min(values) < least ||
        std::ranges::max(values) > kLongestWindow)
      throw InputError{"{} does not fit its input, or passes the limit of {}", name,
                       kLongestWindow};
    return std::vector<int>(values.begin(), values.end());
  };
  const auto sizes = read("kernel_shape", kernel, 1, count);
  if (!kernel.empty() && !std::ranges::equal(sizes, kernel))
    throw InputError{"kernel_shape does not fit its weights"};
  const auto strides = read("strides", Dims(count, 1), 1, count);
  const auto dilations = read("dilations", Dims(count, 1), 1, count);
  const auto pads = read("pads", Dims(2 * count), 0, 2 * count);
  const auto mode = call.text("auto_pad", "NOTSET");
  Window window;
  for (std::size_t i = 0; i < count; ++i) {
    auto& axis = i + 1 == count ? window.columns : window.rows;
    axis = {sizes[i], strides[i], pads[i], pads[i + count], dilations[i]};
    if (mode.empty() || mode == "NOTSET" || mode == "VALID") continue;
    if (mode != "SAME_UPPER" && mode != "SAME_LOWER")
      throw Unsupported{"auto_pad = " + mode + " is not supported"};
    const int reach = ((axis.size - 1) * axis.dilation) + 1;
    const int total = std::max(reach - 1 - static_cast<int>((sides[i] - 1) % axis.stride), 0);
    axis.pad_before = (total + (mode == "SAME_LOWER" ? 1 : 0)) / 2;
    axis.pad_after = total - axis.pad_before;
  }
  return window;
}

// ceil_mode keeps a last, partial window unless it would start in the padding.
Window with_partial_windows(Call& call, Window window, const Tensor& image) {
  if (call.integer("ceil_mode", 0) == 0) return window;
  for (auto side = image.dims.begin() + 2; auto* axis : {&window.rows, &window.columns}) {
    const auto input = static_cast<int>(*side++);
    auto longer = *axis;
    longer.pad_after += axis->stride - 1;
    const int start = (longer.output(input) - 1) * axis->stride;
    if (longer.output(input) == axis->output(input) || start >= input + axis->pad_before) continue;
    axis->pad_after = start + ((axis->size - 1) * axis->dilation) + 1 - input - axis->pad_before;
  }
  return window;
}

Tensor conv(Call& call) {
  const auto image = as_image(call, call[0]);
  const auto& kernel = call.constant(1);
  const auto groups = call.integer("group", 1);
  if (kernel.rank() != call[0].rank() || kernel.size() == 0 || groups < 1 ||
      groups > image.dims[1] || kernel.dims[1] * groups != image.dims[1] ||
      kernel.dims[0] % groups != 0) {
    throw InputError{"weights of shape {} do not fit an input of shape {}", text_of(kernel.dims),
                     text_of(call[0].dims)};
  }
  const auto filters = kernel.dims[0];
  const auto window = read_window(call, {kernel.dims.begin() + 2, kernel.dims.end()});
  return slide(call,
               {.op = Op::kConv,
                .attributes = Convolution{window, static_cast<int>(groups)},
                .weights = weights_of(kernel),
                .bias = call.has(2) ? parameter(call, 2, filters) : std::vector<float>(filters)},
               image, filters);
}

Tensor max_pool(Call& call) {
  call.ignore("storage_order");  // of the indices
  const auto image = as_image(call, call[0]);
  const auto window = with_partial_windows(call, read_window(call, {}), image);
  return slide(call, {.op = Op::kMaxPool, .attributes = window}, image, image.dims[1]);
}

Tensor average_pool(Call& call) {
  const auto image = as_image(call, call[0]);
  const auto stated = read_window(call, {});
  if (stated.rows.dilation * stated.columns.dilation != 1)
    throw Unsupported{"dilations are not supported"};
  const auto window = with_partial_windows(call, stated, image);
  const bool counts_padding = call.integer("count_include_pad", 0) != 0;
  const auto cells = [&](const Axis& axis, std::int64_t side, std::int64_t place) {
    const auto first = (place * axis.stride) - axis.pad_before;
    return static_cast<double>(
        counts_padding ? std::min(first + axis.size, side + axis.pad_after) - first
                       : std::min(first + axis.size, side) - std::max<std::int64_t>(first, 0));
  };
  const auto width = window.columns.output(static_cast<int>(image.dims[3]));
  const auto height = window.rows.output(static_cast<int>(image.dims[2]));
  auto scales = floats_of(call.build.generate(Type::kFloat, {height, width}, [&](std::int64_t i) {
    const double rows = cells(stated.rows, image.dims[2], i / width);
    return 1 / std::max(rows * cells(stated.columns, image.dims[3], i % width), 1.0);
  }));
  return slide(call, {.op = Op::kAveragePool, .attributes = AveragePool{window, std::move(scales)}},
               image, image.dims[1]);
}

template <Function kFunction>
Tensor global_pool(Call& call) {
  return call.build.reduce(call[0], kFunction, counting(std::max(call[0].rank() - 2, 0), 2));
}

// `matrix` is [out][in].
Tensor dense(Builder& build, const Tensor& x, const Tensor& matrix) {
  if (x.rank() == 0 || x.dims.back() != matrix.dims[1]) {
    throw InputError{"weights for {} features do not fit an input of shape {}", matrix.dims[1],
                     text_of(x.dims)};
  }
  // In place of weights that are left out, a 1 for each unit records what is folded into them.
  Node node{.op = Op::kDense,
            .dims = x.dims,
            .weights = matrix.has_values() ? weights_of(matrix) : Weights(matrix.dims[0], 1)};
  node.bias.resize(node.dims.back() = matrix.dims[0]);
  return build.add(std::move(node), {x});
}

Tensor gemm(Call& call) {
  auto& build = call.build;
  if (call[0].rank() != 2 || call[1].rank() != 2) throw InputError{"needs two matrices"};
  const auto scaled = [&](const Tensor& x, float factor) {
    return factor == 1 ? x : build.binary(Function::kMultiply, x, scalar(factor));
  };
  const auto a = call.integer("transA", 0) != 0 ? build.transpose(call[0], {1, 0}) : call[0];
  const bool turned = call.integer("transB", 0) != 0;
  auto product = turned && call[1].is_constant()
                     ? dense(build, a, call[1])
                     : multiply(build, a, turned ? build.transpose(call[1], {1, 0}) : call[1]);
  product = scaled(product, call.number("alpha", 1));
  const float beta = call.number("beta", 1);
  return call.has(2) ? build.binary(Function::kAdd, product, scaled(call[2], beta)) : product;
}

Tensor batch_norm(Call& call) {
  call.ignore("momentum");
  call.require("spatial", 1);
  if (call.integer("training_mode", 0) != 0 || call.outputs() > 1)
    throw InputError{"is in training mode; export the model in evaluation mode"};
  const auto channels = call[0].dims[axis_in(call[0].rank(), 1)];
  const double epsilon = call.number("epsilon", 1e-5F);
  auto scales = parameter(call, 1, channels);
  auto offsets = parameter(call, 2, channels);
  const auto variances = parameter(call, 4, channels);
  for (std::int64_t i = 0; i < channels; ++i) {
    scales[i] = static_cast<float>(scales[i] / std::sqrt(variances[i] + epsilon));
    offsets[i] = -offsets[i];
  }
  const auto normal = call.build.affine(call[0], 1, parameter(call, 3, channels), scales);
  return call.build.affine(normal, 1, offsets, std::vector<float>(channels, 1));
}

Tensor layer_norm(Call& call) {
  call.ignore("stash_type");  // the statistics are always taken in single precision
  const auto& x = call[0];
  const int axis = axis_in(x.rank(), call.integer("axis", -1));
  const float epsilon = call.number("epsilon", 1e-5F);
  Node node{.op = Op::kLayerNorm, .attributes = LayerNorm{axis, epsilon}, .dims = x.dims};
  const Dims dims{x.dims.begin() + axis, x.dims.end()};
  auto& build = call.build;
  const auto spread = [&](const Tensor& y) { return build.reshape(build.expand(y, dims), dims); };
  node.weights = weights_of(spread(call.constant(1)));
  node.bias = floats_of(spread(call.has(2) ? call.constant(2) : scalar(0)));
  if (call.outputs() > 1) {
    const auto axes = counting(x.rank() - axis, axis);
    const auto mean = build.reduce(x, Function::kMean, axes);
    const auto squares = build.power(build.binary(Function::kSubtract, x, mean), 2);
    const auto variance =
        build.binary(Function::kAdd, build.reduce(squares, Function::kMean, axes), scalar(epsilon));
    call.further_outputs = {mean, build.power(variance, -0.5F)};
    call.further_outputs.resize(std::min<std::size_t>(call.outputs() - 1, 2));
  }
  return build.add(std::move(node), {x});
}

// Before operator set 13 it spans all axes from `axis` on.
template <Op kOp>
Tensor softmax(Call& call) {
  const auto& x = call[0];
  const int axis = axis_in(x.rank(), call.integer("axis", call.opset < 13 ? 1 : -1));
  auto dims = x.dims;
  if (call.opset < 13) {
    dims.resize(axis);
    dims.push_back(elements_of(std::span{x.dims}.subspan(axis)));
  }
  const Node node{.op = kOp, .attributes = Softmax{axis}, .dims = dims};
  return call.build.reshape(call.build.add(node, {call.build.reshape(x, dims)}), x.dims);
}

}  // namespace

Tensor multiply(Builder& build, Tensor a, Tensor b) {
  if (b.is_constant() && b.rank() == 2) return dense(build, a, build.transpose(b, {1, 0}));
  const auto misfit = fmt::format("cannot multiply {} by {}", text_of(a.dims), text_of(b.dims));
  if (a.rank() == 0 || b.rank() == 0) throw InputError{misfit};
  const bool row = a.rank() == 1;
  const bool column = b.rank() == 1;
  if (column) b = build.reshape(b, {b.size(), 1});
  const int rank = std::max(a.rank(), b.rank());
  a = build.with_rank(a, rank);
  b = build.with_rank(b, rank);
  if (a.dims.back() != b.dims[rank - 2]) throw InputError{misfit};
  auto dims =
      broadcast_dims({a.dims.begin(), a.dims.end() - 2}, {b.dims.begin(), b.dims.end() - 2});
  auto full = dims;
  full.insert(full.end(), {a.dims[rank - 2], b.dims.back()});
  if (!row) dims.push_back(a.dims[rank - 2]);
  if (!column) dims.push_back(b.dims.back());
  return build.reshape(build.add({.op = Op::kMatMul, .dims = full}, {a, b}), dims);
}

Lowerings layer_operators() {
  return {
      {"AveragePool", average_pool},
      {"BatchNormalization", batch_norm},
      {"Conv", conv},
      {"Gemm", gemm},
      {"GlobalAveragePool", global_pool<Function::kMean>},
      {"GlobalMaxPool", global_pool<Function::kMaximum>},
      {"LayerNormalization", layer_norm},
      {"LogSoftmax", softmax<Op::kLogSoftmax>},
      {"MatMul", [](Call& call) { return multiply(call.build, call[0], call[1]); }},
      {"MaxPool", max_pool},
      {"Softmax", softmax<Op::kSoftmax>},
  };
}

}  // namespace dxrun::onnx
