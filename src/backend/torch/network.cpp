#include "backend/torch/network.hpp"

#include <algorithm>
#include <limits>
#include <utility>

#include <ATen/Parallel.h>
#include <ATen/ops/avg_pool2d.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/conv2d.h>
#include <ATen/ops/elu.h>
#include <ATen/ops/empty_like.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/gelu.h>
#include <ATen/ops/hardswish.h>
#include <ATen/ops/hardtanh.h>
#include <ATen/ops/layer_norm.h>
#include <ATen/ops/leaky_relu.h>
#include <ATen/ops/linear.h>
#include <ATen/ops/max_pool2d.h>
#include <ATen/ops/softplus.h>
#include <ATen/ops/tensor.h>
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

at::Tensor pad(const at::Tensor& input, const Window& window, float value) {
  const Dims sides{window.columns.pad_before, window.columns.pad_after, window.rows.pad_before,
                   window.rows.pad_after};
  return std::ranges::max(sides) == 0 ? input : at::constant_pad_nd(input, sides, value);
}

at::Tensor apply_unary(const Unary& unary, const at::Tensor& x) {
  const auto [function, alpha, beta] = unary;
  switch (function) {
    case Function::kIdentity:
      return x.clone();
    case Function::kAbs:
      return x.abs();
    case Function::kAtan:
      return x.atan().mul(alpha);
    case Function::kCeil:
      return x.ceil();
    case Function::kClip:
      return at::hardtanh(x, alpha, beta);
    case Function::kElu:
      return at::elu(x, alpha, beta);
    case Function::kErf:
      return x.erf();
    case Function::kExp:
      return x.exp();
    case Function::kFloor:
      return x.floor();
    case Function::kGelu:
      return at::gelu(x);
    case Function::kGeluTanh:
      return at::gelu(x, "tanh");
    case Function::kHardSigmoid:
      return at::hardtanh(x.mul(alpha).add(beta), 0, 1);
    case Function::kHardSwish:
      return at::hardswish(x);
    case Function::kIsNan:
      return x.isnan().to(at::kFloat);
    case Function::kLeakyRelu:
      return at::leaky_relu(x, alpha);
    case Function::kLog:
      return x.log();
    case Function::kRaise:
      return x.pow(alpha);
    case Function::kSigmoid:
      return x.sigmoid();
    case Function::kSoftplus:
      return at::softplus(x);
    case Function::kTanh:
      return x.tanh();
    default:
      throw std::logic_error{"not a function of one value"};
  }
}

at::Tensor apply_binary(Function function, const at::Tensor& a, const at::Tensor& b) {
  switch (function) {
    case Function::kAdd:
      return a.add(b);
    case Function::kSubtract:
      return a.sub(b);
    case Function::kMultiply:
      return a.mul(b);
    case Function::kDivide:
      return a.div(b);
    case Function::kPower:
      return a.pow(b);
    case Function::kMaximum:
      return a.maximum(b);
    case Function::kMinimum:
      return a.minimum(b);
    case Function::kEqual:
      return a.eq(b).to(at::kFloat);
    case Function::kLess:
      return a.lt(b).to(at::kFloat);
    default:
      throw std::logic_error{"not a function of two values"};
  }
}

at::Tensor reduce(Function function, at::Tensor x, const Dims& axes) {
  switch (function) {
    case Function::kAdd:
      return x.sum(axes, true);
    case Function::kMean:
      return x.mean(axes, true);
    case Function::kMaximum:
      return x.amax(axes, true);
    case Function::kMinimum:
      return x.amin(axes, true);
    default:
      for (const auto axis : axes) x = x.prod(axis, true);
      return x;
  }
}

at::Tensor gather(const at::Tensor& x, int axis, const Dims& indices) {
  const bool one_run = std::ranges::adjacent_find(
                           indices, [](auto a, auto b) { return b != a + 1; }) == indices.end();
  return one_run ? x.narrow(axis, indices.front(), std::ssize(indices))
                 : x.index_select(axis, at::tensor(indices).to(x.device()));
}

// The operations that may work on any axis. Operands and result are lifted.
at::Tensor apply_to_axes(const Node& node, std::vector<at::Tensor> operands, std::int64_t batch) {
  const auto x = operands.front();
  const auto rank = node.dims.size();
  Dims axes;
  for (const auto axis : node.indices) axes.push_back(axis + 1);
  switch (node.op) {
    case Op::kSoftmax:
      return x.softmax(node.axis + 1);
    case Op::kLogSoftmax:
      return x.log_softmax(node.axis + 1);
    case Op::kBinary:
      return apply_binary(node.unary.function, x, operands[1]);
    case Op::kWhere:
      return operands[1].where(x.ne(0), operands[2]);
    case Op::kMatMul:
      return x.matmul(operands[1]);
    case Op::kGather:
      return gather(x, node.axis + 1, node.indices);
    case Op::kReduce:
      return reduce(node.unary.function, x, axes);
    case Op::kTranspose:
      axes.insert(axes.begin(), 0);
      return x.permute(axes);
    case Op::kExpand:
      axes = node.dims;
      axes.insert(axes.begin(), batch);
      return x.expand(axes);
    case Op::kConcat:
      for (auto& operand : operands) {
        auto dims = operand.sizes().vec();
        dims.front() = batch;
        operand = operand.expand(dims);
      }
      return at::cat(operands, node.axis + 1);
    case Op::kPad:
      axes.clear();
      for (auto axis = rank; axis-- > 0;)
        axes.insert(axes.end(), {node.indices[axis], node.indices[axis + rank]});
      return at::constant_pad_nd(x, axes, node.unary.alpha);
    default:
      throw std::logic_error{"unknown operation"};
  }
}

// Srivastava et al. 2014, with the survivors scaled up so that nothing changes after training.
at::Tensor drop(const at::Tensor& input, float rate, Rng rng) {
  const auto mask = at::empty_like(input, input.options().device(at::kCPU));
  const auto limit = static_cast<std::uint16_t>(rate * 0x1p16F);
  const float scale = 1 / (1 - rate);
  std::uint64_t bits = 0;
  for (std::size_t i = 0; auto& factor : std::span(mask.data_ptr<float>(), mask.numel())) {
    bits = i++ % 4 == 0 ? rng.next() : bits >> 16U;
    factor = scale * static_cast<float>(static_cast<std::uint16_t>(bits) >= limit);
  }
  return input.mul(mask.to(input.device()));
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
  const auto& source = graph[node.input];
  return node.groups == 1 && source.dims.size() == 4 && starts_with_one(source.dims) &&
         whole(node.window.rows, static_cast<int>(source.dims[2])) &&
         whole(node.window.columns, static_cast<int>(source.dims[3]));
}

// The feature maps that only a ReLU reads.
std::vector<bool> find_overwritten(const Graph& graph) {
  std::vector<int> readers(graph.nodes().size());
  for (const auto& node : graph.nodes()) {
    for (const auto id : node.operands()) ++readers[id];
  }
  std::vector<bool> overwritten(readers.size());
  for (const auto& node : graph.nodes()) {
    if (node.op != Op::kRelu || readers[node.input] > 1) continue;
    const auto& source = graph[node.input];
    const bool sums = source.op == Op::kBinary && source.unary.function == Function::kAdd;
    overwritten[node.input] =
        (source.op == Op::kConv || sums) && starts_with_one(source.dims) && source.shape.area() > 1;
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
    const std::int64_t fan_in = std::ssize(node.weights) / std::max<std::int64_t>(outputs, 1);
    if (node.is_weighted()) bias = on_device(node.bias, {outputs});
    if (is_dense(graph, node)) {
      weights = borrow(node.weights, {outputs, fan_in}).to(torch_device());
    } else if (node.op == Op::kConv) {
      const auto& [rows, columns] = node.window;
      weights = borrow(node.weights,
                       {outputs, fan_in / rows.size / columns.size, rows.size, columns.size})
                    .clone(at::MemoryFormat::ChannelsLast)
                    .to(torch_device());
    } else if (node.op == Op::kLayerNorm) {
      weights = on_device(node.weights, {outputs});
      bias = on_device(node.bias, {outputs});
    } else if (node.op == Op::kConstant) {
      weights = on_device(node.values, batched(node.dims, 1));
    } else if (node.op == Op::kAveragePool) {
      scales = on_device(node.scales, {node.dims[2], node.dims[3]});
    } else if (!node.scales.empty()) {
      Dims dims(node.dims.size(), 1);
      if (node.scales.size() > 1) dims[node.axis] = std::ssize(node.scales);
      scales = on_device(node.scales, dims);
      centres = on_device(node.centres, dims);
    }
  }
}

at::Tensor Network::slide(TensorId id, const at::Tensor& input) const {
  const auto& node = graph_[id];
  const auto& from = graph_[node.input];
  const auto& [rows, columns] = node.window;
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
  if (padding != Dims{rows.pad_after, columns.pad_after} ||
      (node.op != Op::kConv && (2 * padding[0] > size[0] || 2 * padding[1] > size[1]))) {
    x = pad(x, node.window, node.op == Op::kMaxPool ? -std::numeric_limits<float>::infinity() : 0);
    padding = {0, 0};
  }
  if (node.op == Op::kConv) {
    // On one thread, ATen gives a small batch's 1x1 convolutions to MKL, which is slow on AMD. It
    // gives dilated ones to oneDNN, and dilation means nothing to a window of one cell.
    const bool one_cell = node.window.rows.size == 1 && node.window.columns.size == 1 && x.is_cpu();
    return at::conv2d(x, own.weights, own.bias, stride, padding, one_cell ? Dims{2, 2} : dilation,
                      node.groups);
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
  const auto steps =
      input.div(scales).clamp(zeros.neg().add(node.unary.alpha), zeros.neg().add(node.unary.beta));
  steps.variable_data().round_();
  return node.op == Op::kQuantize ? steps.add(zeros) : steps.mul(scales);
}

at::Tensor Network::apply(TensorId id, const std::vector<at::Tensor>& tensors) const {
  const auto& node = graph_[id];
  const auto& own = constants_[id];
  if (node.op == Op::kConstant) return own.weights;
  const auto& x = tensors[node.input];
  const auto batch = tensors.front().size(0);
  auto dims = batched(node.dims, batch);
  switch (node.op) {
    case Op::kDivide:
      return node.shift == 0 ? x.div(node.divisor) : x.div(node.divisor).add(node.shift);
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
      return apply_unary(node.unary, x);
    case Op::kQuantize:
    case Op::kRequantize:
      return quantize(id, x);
    case Op::kLayerNorm: {
      const auto count = own.weights.size(0);
      return at::layer_norm(x.reshape({-1, count}), {count}, own.weights, own.bias,
                            node.unary.alpha)
          .reshape(dims);
    }
    default:
      break;
  }
  if (node.op == Op::kBinary && starts_with_one(node.dims))
    return apply_binary(node.unary.function, x, tensors[node.others.front()]);
  std::vector<at::Tensor> operands;
  for (const auto operand : node.operands())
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
    auto result = node.op == Op::kRelu && overwritten_[node.input]
                      ? rectify_in_place(tensors[node.input])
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
