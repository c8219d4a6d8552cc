#pragma once

#include <ATen/core/Tensor.h>

#include "base/rng.hpp"
#include "model/graph.hpp"

// The operations that have no weights, in ATen's terms.
namespace dxrun {

at::Tensor pad(const at::Tensor& input, const Window& window, float value);
at::Tensor apply_unary(const Unary& unary, const at::Tensor& x);
at::Tensor apply_binary(Function function, const at::Tensor& a, const at::Tensor& b);
// Those that may work on any axis. Operands and result are [batch, all of the node's dims].
at::Tensor apply_to_axes(const Node& node, std::vector<at::Tensor> operands, std::int64_t batch);
// Srivastava et al. 2014, with the survivors scaled up so that nothing changes after training.
at::Tensor drop(const at::Tensor& input, float rate, Rng rng);

}  // namespace dxrun
