#include "backend/lanes/plain.hpp"

#include <algorithm>
#include <cmath>

namespace dxrun::lanes {
namespace {

// Floats from one place along an axis of the node to the next.
std::size_t run_of(const Node& node, int axis, std::size_t lanes) {
  return elements_of(std::span{node.dims}.subspan(axis + 1)) * lanes;
}

// Visits the offset of each float with its centre and its scale.
template <class Visit>
void for_each_scaled(const Node& node, std::size_t lanes, Visit visit) {
  const auto size = node.shape.size() * lanes;
  const auto& [axis, centres, scales] = node.as<Affine>();
  const auto run = scales.size() == 1 ? size : run_of(node, axis, lanes);
  for (std::size_t first = 0; first < size; first += run) {
    const auto which = first / run % scales.size();
    for (auto i = first; i < first + run; ++i) visit(i, centres[which], scales[which]);
  }
}

// A gather or an average pool is a weighted sum. Visits the offsets of each summand and its sum.
template <class Visit>
void for_each_summand(const Node& node, const Node& source, std::size_t lanes, Visit visit) {
  if (node.op == Op::kGather) {
    const auto& [axis, indices] = node.as<Gather>();
    const auto run = run_of(node, axis, lanes);
    const auto count = indices.size();
    for (std::size_t place = 0; place * run < node.shape.size() * lanes; ++place) {
      const auto from = ((place / count * source.dims[axis]) + indices[place % count]) * run;
      for (std::size_t i = 0; i < run; ++i) visit(from + i, (place * run) + i, 1.0F);
    }
    return;
  }
  const auto& [window, scales] = node.as<AveragePool>();
  const auto& [rows, columns] = window;
  const auto in = source.shape;
  for (std::size_t out = 0; out < node.shape.size(); ++out) {
    const auto place = static_cast<int>(out % node.shape.area());
    const int top = (place / node.shape.width * rows.stride) - rows.pad_before;
    const int left = (place % node.shape.width * columns.stride) - columns.pad_before;
    for (int y = std::max(top, 0); y < std::min(top + rows.size, in.height); ++y) {
      for (int x = std::max(left, 0); x < std::min(left + columns.size, in.width); ++x) {
        const auto from = (((out / node.shape.area() * in.height) + y) * in.width) + x;
        for (std::size_t lane = 0; lane < lanes; ++lane)
          visit((from * lanes) + lane, (out * lanes) + lane, scales[place]);
      }
    }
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

void softmax_backward(std::size_t size, std::size_t lanes, const float* out, float* gradient) {
  for (std::size_t lane = 0; lane < lanes; ++lane) {
    double mean = 0;
    for (std::size_t i = lane; i < size * lanes; i += lanes) mean += double{gradient[i]} * out[i];
    for (std::size_t i = lane; i < size * lanes; i += lanes) {
      gradient[i] = static_cast<float>(out[i] * (gradient[i] - mean));
    }
  }
}

bool is_plain(const Node& node) {
  return node.op == Op::kAffine || node.op == Op::kUnary || node.op == Op::kGather ||
         node.op == Op::kAveragePool;
}

void plain_forward(const Node& node, const Node& source, std::size_t lanes, const float* in,
                   float* out) {
  const auto size = node.shape.size() * lanes;
  if (node.op == Op::kUnary) {
    const auto unary = node.as<Unary>();
    for (std::size_t i = 0; i < size; ++i) out[i] = static_cast<float>(unary(in[i]));
  } else if (node.op == Op::kAffine) {
    for_each_scaled(node, lanes, [&](std::size_t i, float centre, float scale) {
      out[i] = (in[i] - centre) * scale;
    });
  } else {
    std::fill_n(out, size, 0.0F);
    for_each_summand(node, source, lanes, [&](std::size_t from, std::size_t to, float weight) {
      out[to] += weight * in[from];
    });
  }
}

void plain_backward(const Node& node, const Node& source, std::size_t lanes, const float* in,
                    const float* d_out, float* d_in) {
  const auto size = source.shape.size() * lanes;
  if (node.op == Op::kUnary) {
    const auto unary = node.as<Unary>();
    // A lane that asks for nothing keeps its zero, also where the derivative is infinite.
    for (std::size_t i = 0; i < size; ++i)
      d_in[i] = d_out[i] == 0 ? 0 : static_cast<float>(d_out[i] * unary.derivative(in[i]));
  } else if (node.op == Op::kAffine) {
    for_each_scaled(node, lanes, [&](std::size_t i, float /*centre*/, float scale) {
      d_in[i] = d_out[i] * scale;
    });
  } else {
    std::fill_n(d_in, size, 0.0F);
    for_each_summand(node, source, lanes, [&](std::size_t from, std::size_t to, float weight) {
      d_in[from] += weight * d_out[to];
    });
  }
}

}  // namespace dxrun::lanes
