#include "backend/lanes/plain.hpp"

#include <algorithm>
#include <cmath>

namespace dxrun::lanes {
namespace {

void affine(const Node& node, const Kernels& kernels, bool centred, const float* in, float* out) {
  const auto size = node.shape.size();
  const auto& [axis, centres, scales] = node.as<Affine>();
  const std::size_t run =
      scales.size() == 1 ? size : elements_of(std::span{node.dims}.subspan(axis + 1));
  for (std::size_t first = 0, i = 0; first < size; first += run) {
    const auto offset = first * kernels.lanes;
    kernels.affine(run, centred ? centres[i] : 0, scales[i], in + offset, out + offset);
    if (++i == scales.size()) i = 0;
  }
}

}  // namespace

// The sum is rounded to a float before dividing, as in the frameworks. That decides where a
// probability reaches exactly 1, and so whether a later input can exceed its profile.
void softmax(std::size_t size, std::size_t lanes, const float* in, float* out) {
  for (std::size_t lane = 0; lane < lanes; ++lane) {
    const std::size_t end = size * lanes;
    float top = in[lane];
    for (std::size_t i = lane; i < end; i += lanes) top = std::max(top, in[i]);
    double total = 0;
    for (std::size_t i = lane; i < end; i += lanes) {
      out[i] = static_cast<float>(std::exp(static_cast<double>(in[i]) - top));
      total += out[i];
    }
    for (std::size_t i = lane; i < end; i += lanes) out[i] /= static_cast<float>(total);
  }
}

void softmax_backward(std::size_t size, std::size_t lanes, const float* out, const float* d_out,
                      float* d_in) {
  for (std::size_t lane = 0; lane < lanes; ++lane) {
    double mean = 0;
    for (std::size_t i = lane; i < size * lanes; i += lanes) mean += double{d_out[i]} * out[i];
    for (std::size_t i = lane; i < size * lanes; i += lanes)
      d_in[i] = static_cast<float>(out[i] * (d_out[i] - mean));
  }
}

void elementwise(const Node& node, const Kernels& kernels, const float* in, float* out) {
  const auto size = node.shape.size() * kernels.lanes;
  if (node.op == Op::kUnary) {
    const auto unary = node.as<Unary>();
    for (std::size_t i = 0; i < size; ++i) out[i] = static_cast<float>(unary(in[i]));
  } else if (node.op == Op::kAffine) {
    affine(node, kernels, true, in, out);
  } else {
    const auto [divisor, shift] = node.as<Division>();
    kernels.divide(node.shape.size(), divisor, in, out);
    for (auto& value : std::span{out, shift == 0 ? 0 : size}) value += shift;
  }
}

void elementwise_backward(const Node& node, const Kernels& kernels, const float* in,
                          const float* d_out, float* d_in) {
  if (node.op == Op::kUnary) {
    const auto unary = node.as<Unary>();
    // A lane that asks for nothing keeps its zero, also where the derivative is infinite.
    for (std::size_t i = 0; i < node.shape.size() * kernels.lanes; ++i)
      d_in[i] = d_out[i] == 0 ? 0 : static_cast<float>(d_out[i] * unary.derivative(in[i]));
  } else if (node.op == Op::kAffine) {
    affine(node, kernels, false, d_out, d_in);
  } else {
    kernels.divide(node.shape.size(), node.as<Division>().divisor, d_out, d_in);
  }
}

}  // namespace dxrun::lanes
