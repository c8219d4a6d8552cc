#pragma once

#include <functional>
#include <optional>

#include "model/onnx/tensors.hpp"

namespace dxrun::onnx {

// Nodes in evaluation order, whose last is the result. They have `dims`, and no `shape` yet.
using Program = std::vector<Node>;

// Records operations as nodes, and computes those on constants at once, which is how shape
// arithmetic disappears. Everything throws an InputError where shapes do not fit or pass a limit.
// Axes are not negative.
class Builder {
 public:
  // `stored` is how many constant values the file holds, which bounds those computed from them.
  explicit Builder(std::int64_t stored);

  // What new nodes are called.
  void set_name(std::string name) { name_ = std::move(name); }
  // Ends the building.
  Program finish(const Tensor& result);
  const Node& node_of(const Tensor& tensor) const { return nodes_[tensor.node]; }

  // Gives the node its operands, of which at least one must not be constant.
  Tensor add(Node node, const std::vector<Tensor>& operands);
  Tensor input(Dims dims);
  Tensor generate(Type type, Dims dims, const std::function<double(std::int64_t)>& value_at);
  // Of constants, with broadcasting.
  Tensor compute(Type type, const std::vector<Tensor>& operands,
                 const std::function<double(std::span<const double>)>& function);

  Tensor cast(const Tensor& x, Type type);
  Tensor unary(const Tensor& x, Unary function);
  Tensor power(const Tensor& x, float exponent) { return unary(x, {Function::kRaise, exponent}); }
  Tensor binary(Function function, const Tensor& a, const Tensor& b);
  Tensor where(const Tensor& condition, const Tensor& a, const Tensor& b);
  Tensor affine(const Tensor& x, int axis, std::vector<float> centres, std::vector<float> scales);
  Tensor reduce(const Tensor& x, Function function, const Dims& axes);

  // Each place of `axis` becomes a weighted sum of the old ones. `weights` is [old][new].
  Tensor mix_along(const Tensor& x, int axis, const Tensor& weights);

  Tensor reshape(Tensor x, Dims dims);
  // Adds axes in front.
  Tensor with_rank(const Tensor& x, int rank);
  Tensor transpose(const Tensor& x, const Dims& order);
  Tensor gather(const Tensor& x, int axis, Dims indices);
  Tensor concat(const std::vector<Tensor>& parts, int axis);
  Tensor expand(const Tensor& x, const Dims& dims);

 private:
  TensorId record(Node node, Type type);
  void charge(std::int64_t values);
  Tensor broadcast(Node node, std::vector<Tensor> operands);
  // For a constant that varies along one axis at most.
  std::optional<Tensor> as_affine(Function function, const Tensor& a, const Tensor& b);

  Program nodes_;
  std::string name_;
  std::int64_t allowance_;
};

}  // namespace dxrun::onnx
