#include "backend/torch/network.hpp"

#include <algorithm>
#include <limits>
#include <utility>

#include <ATen/Parallel.h>
#include <ATen/ops/avg_pool2d.h>
#include <ATen/ops/conv2d.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/layer_norm.h>
#include <ATen/ops/linear.h>
#include <ATen/ops/max_pool2d.h>
#include <c10/core/GradMode.h>
#include <torch/csrc/autograd/variable.h>

#include "backend/torch/device.hpp"

namespace dxrun {
namespace {

bool starts_with_one(const Dims& dims) { return !dims.empty() && dims.front() == 1; }

Dims batched(Dims dims, std::int64_t batch) {
  if (!starts_with_one(dims)) dims.insert(dims.begin(), 1);
  dims.front() = batch;
  return dims;
}

// As [batch, all of the node's dims].
at::Tensor lifted(const Node& node, const at::Tensor& tensor) {
  return starts_with_one(node.dims) ? tensor.unsqueeze(1) : tensor;
}

at::Tensor shaped(const at::Tensor& tensor, const Dims& dims) {
  return tensor.sizes().equals(dims) ? tensor : tensor.reshape(dims);
}

at::Tensor borrow(std::span<const float> values, const Dims& dims) {
  return at::from_blob(const_cast<float*>(values.data()), dims);
}

at::Tensor on_device(std::span<const float> values, const Dims& dims) {
  return borrow(values, dims).clone().to(torch_device());
}

void copy_out(const at::Tensor& tensor, std::span<float> values) {
  if (tensor.const_data_ptr<float>() != values.data())
    borrow(values, tensor.sizes().vec()).copy_(tensor.detach());
}

// Whether a convolution's window is its whole input, which makes it a dense layer.
bool is_dense(const Graph& graph, const Node& node) {
  if (node.op != Op::kConv) return node.op == Op::kDense;
  const auto whole = [](Axis axis, int side) {
    return axis.size == side && axis.pad_before + axis.pad_after == 0;
  };
  const auto& [window, groups] = node.as<Convolution>();
  const auto& source = graph[node.input()];
  return groups == 1 && source.dims.size() == 4 && starts_with_one(source.dims) &&
         whole(window.rows, static_cast<int>(source.dims[2])) &&
         whole(window.columns, static_cast<int>(source.dims[3]));
}

// The feature maps that only a ReLU reads.
std::vector<bool> find_overwritten(const Graph& graph) {
  const auto readers = readers_of(graph.nodes());
  std::vector<bool> overwritten(readers.size());
  for (const auto& node : graph.nodes()) {
    if (node.op != Op::kRelu || readers[node.input()].size() > 1) continue;
    const auto& source = graph[node.input()];
    overwritten[node.input()] = (source.op == Op::kConv || source.applies(Function::kAdd)) &&
                                starts_with_one(source.dims) && source.shape.area() > 1;
  }
  return overwritten;
}

// Rectifies a tensor in place, and leaves under its name a stand-in with its place in autograd's
// graph.
at::Tensor rectify_in_place(at::Tensor& tensor) {
  auto result = std::exchange(tensor, tensor.variable_data());
  if (result.requires_grad())
    torch::autograd::impl::set_gradient_edge(tensor, torch::autograd::impl::gradient_edge(result));
  return result.relu_();
}

}  // namespace

Network::Network(const Graph& graph) : graph_{graph}, overwritten_{find_overwritten(graph)} {
  if (at::get_num_threads() != 1) at::set_num_threads(1);
  for (const auto& node : graph.nodes()) {
    auto& [weights, bias, scales, centres] = constants_.emplace_back();
    const std::int64_t outputs = std::ssize(node.bias);
    const std::span given{node.weight_owner().weights};
    const std::int64_t fan_in = std::ssize(given) / std::max<std::int64_t>(outputs, 1);
    if (node.is_weighted()) bias = on_device(node.bias, {outputs});
    if (is_dense(graph, node)) {
      weights = borrow(given, {outputs, fan_in}).to(torch_device());
    } else if (node.op == Op::kConv) {
      const auto [rows, columns] = node.window();
      weights = borrow(node.weights,
                       {outputs, fan_in / rows.size / columns.size, rows.size, columns.size})
                    .clone(at::MemoryFormat::ChannelsLast)
                    .to(torch_device());
    } else if (node.op == Op::kLayerNorm) {
      weights = on_device(node.weights, {outputs});
      bias = on_device(node.bias, {outputs});
    } else if (node.op == Op::kConstant) {
      weights = on_device(node.as<Constant>().values, batched(node.dims, 1));
    } else if (node.op == Op::kAveragePool) {
      scales = on_device(node.as<AveragePool>().scales, {node.dims[2], node.dims[3]});
    } else if (node.op == Op::kAffine || node.op == Op::kQuantize || node.op == Op::kRequantize) {
      const auto& affine =
          node.op == Op::kAffine ? node.as<Affine>() : node.as<Quantization>().grid;
      Dims dims(node.dims.size(), 1);
      if (affine.scales.size() > 1) dims[affine.axis] = std::ssize(affine.scales);
      scales = on_device(affine.scales, dims);
      centres = on_device(affine.centres, dims);
    }
  }
}

at::Tensor Network::slide(TensorId id, const at::Tensor& input) const {
  const auto& node = graph_[id];
  const auto& from = graph_[node.input()];
  const auto [rows, columns] = node.window();
  const auto& own = constants_[id];
  if (is_dense(graph_, node)) return at::linear(input.flatten(1), own.weights, own.bias);
  auto dims = from.dims;
  dims.resize(4, 1);
  dims.front() *= input.size(0);
  auto x = shaped(input, dims);
  const Dims size{rows.size, columns.size};
  const Dims stride{rows.stride, columns.stride};
  const Dims dilation{rows.dilation, columns.dilation};
  Dims padding{rows.pad_before, columns.pad_before};
  // ATen pads both sides alike, and for a pool by half a window at most.
  // On CUDA, its average pool's gradient ignores the padding where the channels come last
  // (github.com/pytorch/pytorch/issues/188344).
  if (padding != Dims{rows.pad_after, columns.pad_after} ||
      (node.op == Op::kAveragePool && !x.is_cpu()) ||
      (node.op != Op::kConv && (2 * padding[0] > size[0] || 2 * padding[1] > size[1]))) {
    x = pad(x, node.window(),
            node.op == Op::kMaxPool ? -std::numeric_limits<float>::infinity() : 0);
    padding = {0, 0};
  }
  if (node.op == Op::kConv) {
    // On one thread, ATen gives a small batch's 1x1 convolutions to MKL, which is slow on AMD. It
    // gives dilated ones to oneDNN, and dilation means nothing to a window of one cell.
    const bool one_cell = size == Dims{1, 1} && x.is_cpu();
    return at::conv2d(x, own.weights, own.bias, stride, padding, one_cell ? Dims{2, 2} : dilation,
                      node.as<Convolution>().groups);
  }
  if (node.op == Op::kMaxPool) return at::max_pool2d(x, size, stride, padding, dilation);
  return at::avg_pool2d(x, size, stride, padding, false, true, /*divisor_override=*/1)
      .mul(own.scales);
}

// Autograd sees the clipping and not the rounding, so gradients pass straight through the latter.
at::Tensor Network::quantize(TensorId id, const at::Tensor& input) const {
  const auto& node = graph_[id];
  const auto& scales = constants_[id].scales;
  const auto& zeros = constants_[id].centres;
  const auto& quantization = node.as<Quantization>();
  const auto steps = input.div(scales).clamp(zeros.neg().add(quantization.low),
                                             zeros.neg().add(quantization.high));
  steps.variable_data().round_();
  return node.op == Op::kQuantize ? steps.add(zeros) : steps.mul(scales);
}

at::Tensor Network::apply(TensorId id, const std::vector<at::Tensor>& tensors) const {
  const auto& node = graph_[id];
  const auto& own = constants_[id];
  if (node.op == Op::kConstant) return own.weights;
  const auto& x = tensors[node.input()];
  const auto batch = tensors.front().size(0);
  auto dims = batched(node.dims, batch);
  switch (node.op) {
    case Op::kDivide: {
      const auto [divisor, shift] = node.as<Division>();
      return shift == 0 ? x.div(divisor) : x.div(divisor).add(shift);
    }
    case Op::kConv:
    case Op::kMaxPool:
    case Op::kAveragePool:
      return shaped(slide(id, x), dims);
    case Op::kDense:
      if (dims.size() == 1) dims.push_back(1);
      dims.back() = own.weights.size(1);
      return shaped(at::linear(shaped(x, dims), own.weights, own.bias), batched(node.dims, batch));
    case Op::kRelu:
      return x.relu();
    case Op::kFlatten:
    case Op::kReshape:
      return x.reshape(dims);
    case Op::kAffine:
      return x.sub(own.centres).mul(own.scales);
    case Op::kUnary:
      return apply_unary(node.as<Unary>(), x);
    case Op::kQuantize:
    case Op::kRequantize:
      return quantize(id, x);
    case Op::kLayerNorm: {
      const auto count = own.weights.size(0);
      return at::layer_norm(x.reshape({-1, count}), {count}, own.weights, own.bias,
                            node.as<LayerNorm>().epsilon)
          .reshape(dims);
    }
    default:
      break;
  }
  if (node.op == Op::kBinary && starts_with_one(node.dims))
    return apply_binary(node.as<Binary>().function, x, tensors[node.operands[1]]);
  std::vector<at::Tensor> operands;
  for (const auto operand : node.operands)
    operands.push_back(lifted(graph_[operand], tensors[operand]));
  const auto result = apply_to_axes(node, std::move(operands), batch);
  return starts_with_one(node.dims) ? result.squeeze(1) : result;
}

at::Tensor Network::rounded(TensorId id, const std::vector<at::Tensor>& tensors) const {
  auto result = apply(id, tensors);
  if (graph_[id].rounds()) {  // behind autograd's back
    const auto values = result.variable_data();
    values.copy_(values.to(graph_[id].precision == Precision::kFp16 ? at::kHalf : at::kBFloat16));
  }
  return result;
}

at::Tensor Network::values_of(TensorId id, const std::vector<at::Tensor>& tensors) const {
  const c10::NoGradGuard no_grad;
  return overwritten_[id] ? rounded(id, tensors) : tensors[id].detach();
}

std::vector<at::Tensor> Network::run(const at::Tensor& input, const Rng* dropout) const {
  std::vector tensors{shaped(input.permute({0, 3, 1, 2}), batched(graph_[0].dims, input.size(0)))};
  for (TensorId id = 1; id <= graph_.last(); ++id) {
    const auto& node = graph_[id];
    auto result = node.op == Op::kRelu && overwritten_[node.input()]
                      ? rectify_in_place(tensors[node.input()])
                      : rounded(id, tensors);
    if (dropout != nullptr && node.dropout > 0)
      result = drop(result, node.dropout, dropout->stream(id));
    tensors.push_back(std::move(result));
  }
  return tensors;
}

std::vector<at::Tensor> Network::parameters() const {
  std::vector<at::Tensor> all;
  for (const TensorId id : graph_.weighted())
    all.insert(all.end(), {constants_[id].weights, constants_[id].bias});
  return all;
}

void Network::copy_weights_to(Graph& graph) const {
  for (const TensorId id : graph.weighted()) {
    copy_out(constants_[id].weights, graph[id].weights);
    copy_out(constants_[id].bias, graph[id].bias);
  }
}

at::Tensor channels_first(const Node& node, const at::Tensor& tensor) {
  const auto all = node.dims.empty() ? tensor.unsqueeze(1) : lifted(node, tensor);
  return all.movedim(node.channel_axis + 1, 1);
}

}  // namespace dxrun
