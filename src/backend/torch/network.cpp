#include "backend/torch/network.hpp"

#include <algorithm>
#include <limits>

#include <ATen/Parallel.h>
#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/conv2d.h>
#include <ATen/ops/empty_like.h>
#include <ATen/ops/linear.h>
#include <ATen/ops/max_pool2d.h>
#include <ATen/ops/tensor.h>

#include "backend/torch/device.hpp"

namespace dxrun {
namespace {

at::Tensor pad(const at::Tensor& input, const Window& window, float value) {
  const std::vector<std::int64_t> sides{window.columns.pad_before, window.columns.pad_after,
                                        window.rows.pad_before, window.rows.pad_after};
  return std::ranges::max(sides) == 0 ? input : at::constant_pad_nd(input, sides, value);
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

void copy_out(const at::Tensor& tensor, std::vector<float>& values) {
  const auto plain = tensor.detach().cpu().contiguous();
  std::copy_n(plain.const_data_ptr<float>(), values.size(), values.begin());
}

}  // namespace

Network::Network(const Graph& graph)
    : graph_{graph}, weights_(graph.nodes().size()), biases_(graph.nodes().size()) {
  if (at::get_num_threads() != 1) at::set_num_threads(1);
  for (const TensorId id : graph.weighted()) {
    const auto& node = graph[id];
    const auto flat = at::tensor(node.weights);
    weights_[id] =
        node.op == Op::kDense
            ? flat.view({node.shape.channels, -1})
            : flat.view({node.shape.channels, -1, node.window.rows.size, node.window.columns.size})
                  .clone(at::MemoryFormat::ChannelsLast);
    weights_[id] = weights_[id].to(torch_device()).detach();
    biases_[id] = at::tensor(node.bias).to(torch_device());
  }
}

at::Tensor Network::apply(TensorId id, const at::Tensor& input) const {
  const auto& node = graph_[id];
  const auto& [rows, columns] = node.window;
  switch (node.op) {
    case Op::kInput:
      return input.permute({0, 3, 1, 2});
    case Op::kDivide:
      return node.shift == 0 ? input.div(node.divisor) : input.div(node.divisor).add(node.shift);
    case Op::kConv:
      if (rows.pad_before == rows.pad_after && columns.pad_before == columns.pad_after) {
        return at::conv2d(input, weights_[id], biases_[id], {rows.stride, columns.stride},
                          at::IntArrayRef{rows.pad_before, columns.pad_before});
      }
      return at::conv2d(pad(input, node.window, 0), weights_[id], biases_[id],
                        {rows.stride, columns.stride});
    case Op::kDense:
      return at::linear(input.flatten(1), weights_[id], biases_[id]);
    case Op::kRelu:
      return input.relu();
    case Op::kMaxPool:
      return at::max_pool2d(pad(input, node.window, -std::numeric_limits<float>::infinity()),
                            {rows.size, columns.size}, {rows.stride, columns.stride});
    case Op::kFlatten:
      return input.flatten(1);
    case Op::kSoftmax:
      return input.softmax(1);
  }
  throw std::logic_error{"unknown operation"};
}

std::vector<at::Tensor> Network::run(const at::Tensor& input, const Rng* dropout) const {
  std::vector tensors{apply(0, input)};
  for (TensorId id = 1; id <= graph_.last(); ++id) {
    tensors.push_back(apply(id, tensors[graph_[id].input]));
    if (dropout != nullptr && graph_[id].dropout > 0) {
      tensors.back() = drop(tensors.back(), graph_[id].dropout, dropout->stream(id));
    }
  }
  return tensors;
}

std::vector<at::Tensor> Network::parameters() const {
  std::vector<at::Tensor> all;
  for (const TensorId id : graph_.weighted()) all.insert(all.end(), {weights_[id], biases_[id]});
  return all;
}

void Network::copy_weights_to(Graph& graph) const {
  for (const TensorId id : graph.weighted()) {
    copy_out(weights_[id], graph[id].weights);
    copy_out(biases_[id], graph[id].bias);
  }
}

}  // namespace dxrun
