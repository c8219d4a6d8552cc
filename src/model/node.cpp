#include "model/node.hpp"

#include <algorithm>
#include <array>
#include <functional>
#include <numeric>

namespace dxrun {

std::int64_t elements_of(std::span<const std::int64_t> dims) {
  return std::accumulate(dims.begin(), dims.end(), std::int64_t{1}, std::multiplies{});
}

int Axis::output(int input) const {
  const auto room =
      std::int64_t{input} + pad_before + pad_after - (std::int64_t{size - 1} * dilation) - 1;
  return room < 0 ? 0 : static_cast<int>((room / stride) + 1);
}

Window Node::window() const {
  if (op == Op::kConv) return as<Convolution>().window;
  if (op == Op::kAveragePool) return as<AveragePool>().window;
  return op == Op::kMaxPool ? as<Window>() : Window{};
}

bool Node::applies(Function function) const {
  return (op == Op::kUnary && as<Unary>().function == function) ||
         (op == Op::kBinary && as<Binary>().function == function);
}

bool Node::rounds() const {
  constexpr std::array kExact{Op::kFlatten, Op::kReshape, Op::kTranspose, Op::kGather,
                              Op::kExpand,  Op::kConcat,  Op::kMaxPool,   Op::kWhere,
                              Op::kRelu,    Op::kConstant};
  return precision != Precision::kFp32 && std::ranges::count(kExact, op) == 0;
}

std::vector<std::vector<TensorId>> readers_of(std::span<const Node> nodes) {
  std::vector<std::vector<TensorId>> readers(nodes.size());
  for (TensorId id = 0; const auto& node : nodes) {
    for (const auto operand : node.operands) readers[operand].push_back(id);
    ++id;
  }
  return readers;
}

}  // namespace dxrun
