#pragma once

#include <vector>

#include <ATen/core/Tensor.h>

#include "base/rng.hpp"
#include "model/graph.hpp"

namespace dxrun {

// A graph with its weights as tensors. It runs on one thread, which keeps its sums in one order.
class Network {
 public:
  explicit Network(const Graph& graph);

  // Takes [batch, row, column, channel] and returns every tensor as [batch, channel, row, column],
  // or as [batch, channel] from a flatten on. Only training passes `dropout`, which draws the
  // masks.
  std::vector<at::Tensor> run(const at::Tensor& input, const Rng* dropout = nullptr) const;

  std::vector<at::Tensor> parameters() const;
  void copy_weights_to(Graph& graph) const;

 private:
  at::Tensor apply(TensorId id, const at::Tensor& input) const;

  const Graph& graph_;
  std::vector<at::Tensor> weights_;
  std::vector<at::Tensor> biases_;
};

}  // namespace dxrun
