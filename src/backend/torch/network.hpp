#pragma once

#include <vector>

#include <ATen/core/Tensor.h>

#include "base/rng.hpp"
#include "model/graph.hpp"

namespace dxrun {

// A graph with its weights as tensors. It runs on one thread, which keeps its sums in one order.
class Network {
 public:
  // On the CPU, dense layers use the graph's own weights, so training changes them in place.
  explicit Network(const Graph& graph);

  // Takes [batch, row, column, channel]. Each tensor that it returns has the batch in place of its
  // node's first extent if that is 1, and otherwise in front. Only training passes `dropout`, which
  // draws the masks.
  std::vector<at::Tensor> run(const at::Tensor& input, const Rng* dropout = nullptr) const;

  // A tensor that only a ReLU reads is overwritten by it. What run() returns for it still leads
  // gradients back, and this computes its values again.
  at::Tensor values_of(TensorId id, const std::vector<at::Tensor>& tensors) const;

  std::vector<at::Tensor> parameters() const;
  void copy_weights_to(Graph& graph) const;

 private:
  struct Constants {
    at::Tensor weights;
    at::Tensor bias;
    at::Tensor scales;
    at::Tensor centres;
  };

  at::Tensor apply(TensorId id, const std::vector<at::Tensor>& tensors) const;
  at::Tensor rounded(TensorId id, const std::vector<at::Tensor>& tensors) const;
  at::Tensor slide(TensorId id, const at::Tensor& input) const;
  at::Tensor quantize(TensorId id, const at::Tensor& input) const;

  const Graph& graph_;
  std::vector<Constants> constants_;  // by node
  std::vector<bool> overwritten_;
};

// A view of what run() returned for a node, as [batch, channel, its other axes].
at::Tensor channels_first(const Node& node, const at::Tensor& tensor);

// The operations that have no weights, in ATen's terms.

at::Tensor pad(const at::Tensor& input, const Window& window, float value);
at::Tensor apply_unary(const Unary& unary, const at::Tensor& x);
at::Tensor apply_binary(Function function, const at::Tensor& a, const at::Tensor& b);
// Those that may work on any axis. Operands and result are [batch, all of the node's dims].
at::Tensor apply_to_axes(const Node& node, std::vector<at::Tensor> operands, std::int64_t batch);
// Srivastava et al. 2014, with the survivors scaled up so that nothing changes after training.
at::Tensor drop(const at::Tensor& input, float rate, Rng rng);

}  // namespace dxrun
