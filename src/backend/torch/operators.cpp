#include <algorithm>

#include <ATen/ops/cat.h>
#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/elu.h>
#include <ATen/ops/empty_like.h>
#include <ATen/ops/gelu.h>
#include <ATen/ops/hardswish.h>
#include <ATen/ops/hardtanh.h>
#include <ATen/ops/leaky_relu.h>
#include <ATen/ops/softplus.h>
#include <ATen/ops/tensor.h>

#include "backend/torch/network.hpp"

namespace dxrun {
namespace {

Dims behind_batch(Dims axes) {
  for (auto& axis : axes) ++axis;
  return axes;
}

Dims with_first(std::int64_t first, Dims rest) {
  rest.insert(rest.begin(), first);
  return rest;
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

}  // namespace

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
      return at::hardtanh(x, unary.low(), unary.high());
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
    case Function::kRound:
      return x.detach().round().add(x.sub(x.detach()));
    case Function::kSign:
      return x.detach().sign().add(x.sub(x.detach()));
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

at::Tensor apply_to_axes(const Node& node, std::vector<at::Tensor> operands, std::int64_t batch) {
  const auto x = operands.front();
  switch (node.op) {
    case Op::kSoftmax:
      return x.softmax(node.as<Softmax>().axis + 1);
    case Op::kLogSoftmax:
      return x.log_softmax(node.as<Softmax>().axis + 1);
    case Op::kBinary:
      return apply_binary(node.as<Binary>().function, x, operands[1]);
    case Op::kWhere:
      return operands[1].where(x.ne(0), operands[2]);
    case Op::kMatMul:
      return x.matmul(operands[1]);
    case Op::kGather:
      return gather(x, node.as<Gather>().axis + 1, node.as<Gather>().indices);
    case Op::kReduce:
      return reduce(node.as<Reduction>().function, x, behind_batch(node.as<Reduction>().axes));
    case Op::kTranspose:
      return x.permute(with_first(0, behind_batch(node.as<Transpose>().order)));
    case Op::kExpand:
      return x.expand(with_first(batch, node.dims));
    case Op::kConcat:
      for (auto& operand : operands) {
        auto dims = operand.sizes().vec();
        dims.front() = batch;
        operand = operand.expand(dims);
      }
      return at::cat(operands, node.as<Concat>().axis + 1);
    case Op::kPad: {
      const auto& [before, after, value] = node.as<Pad>();
      Dims sides;
      for (auto axis = before.size(); axis-- > 0;)
        sides.insert(sides.end(), {before[axis], after[axis]});
      return at::constant_pad_nd(x, sides, value);
    }
    default:
      throw std::logic_error{"unknown operation"};
  }
}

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

}  // namespace dxrun
