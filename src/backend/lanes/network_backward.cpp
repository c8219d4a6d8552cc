// Network's backward pass. A tensor's gradient is the sum of its readers' parts, the last reader's
// first, and then of its terms. A part that is left out is all zeros, so a lane's bits do not
// depend on where other lanes have their terms.
#include <algorithm>
#include <utility>

#include "backend/lanes/network.hpp"
#include "backend/lanes/plain.hpp"

namespace dxrun::lanes {
namespace {

void spread_by_stride(const Node& node, Shape spread, std::size_t lanes, const float* in,
                      float* out) {
  const auto [rows, columns] = node.window();
  std::fill_n(out, spread.size() * lanes, 0.0F);
  for (std::ptrdiff_t channel = 0; channel < node.shape.channels; ++channel) {
    for (std::ptrdiff_t y = 0; y < node.shape.height; ++y) {
      const auto line = ((channel * spread.height) + (y * rows.stride)) * spread.width;
      for (std::ptrdiff_t x = 0; x < node.shape.width; ++x, in += lanes)
        std::copy_n(in, lanes, out + ((line + (x * columns.stride)) * lanes));
    }
  }
}

}  // namespace

float* Network::gradient(TensorId tensor) {
  auto& held = steps_[tensor].gradient;
  auto own = buffers_.take(floats(tensor), held);
  if (!held) {
    std::fill_n(own.get(), floats(tensor), 0.0F);
  } else if (own != held) {
    std::copy_n(held.get(), floats(tensor), own.get());
  }
  held = std::move(own);
  return held.get();
}

void Network::add_gradient(TensorId tensor, Buffer part) {
  auto& held = steps_[tensor].gradient;
  if (!held) {
    held = std::move(part);
    return;
  }
  auto sum = buffers_.take(floats(tensor), held);
  kernels_.add(graph_[tensor].shape.size(), held.get(), part.get(), sum.get());
  held = std::move(sum);
}

// The gradient at a ReLU may have passed it already, inside the step of the node that reads it.
void Network::add_term(const LaneTerm& term, float* to, std::size_t origin) const {
  const auto tensor = term.term.tensor;
  const auto& off = steps_[tensor].off;
  const float* rectified = is_deferred_relu(tensor) ? values(tensor) : nullptr;
  const std::size_t count = term.term.element ? 1 : graph_[tensor].shape.area();
  const float share = term.term.weight / static_cast<float>(count);
  for (std::size_t i = term.term.index * count, end = i + count; i < end; ++i) {
    const bool passes = rectified != nullptr ? rectified[(i * kernels_.lanes) + term.lane] > 0
                                             : off.empty() || ((off[i] >> term.lane) & 1) == 0;
    to[((i - origin) * kernels_.lanes) + term.lane] += share * static_cast<float>(passes);
  }
}

void Network::step_back_tiled(TensorId conv, const float* from) {
  const auto input = graph_[conv].input();
  auto& layer = steps_[conv].tiled_backward;
  // Packed only now, since much work needs no gradients.
  if (layer.phases.empty())
    layer = tile_backward(graph_[conv], graph_[input].shape, kernels_.block);
  auto& target = steps_[input];
  target.passed_relu = !target.off.empty() && plans_[input].readers.front() == conv;
  auto sum = buffers_.take(floats(input), target.gradient);
  apply(layer, from,
        {.addend = target.gradient.get(),
         .relu_backward = target.passed_relu ? target.off.data() : nullptr,
         .out = sum.get()});
  target.gradient = std::move(sum);
}

Buffer Network::gradient_by_input(TensorId id, Buffer from) {
  const auto& node = graph_[id];
  auto& step = steps_[id];
  if (plans_[id].kind == Kind::kAlias || std::exchange(step.passed_relu, false)) return from;
  if (const auto spread = step.backward.geometry.in; node.is_weighted() && spread != node.shape) {
    auto wider = buffers_.take(spread.size() * kernels_.lanes);
    spread_by_stride(node, spread, kernels_.lanes, from.get(), wider.get());
    from = std::move(wider);
  }
  const bool in_place = !node.is_weighted() && !takes_maximum(node);
  auto to = in_place ? buffers_.take(floats(id), from) : buffers_.take(floats(node.input()));
  if (node.is_weighted()) {
    apply(node, step.backward, from.get(), to.get());
  } else if (takes_maximum(node)) {
    kernels_.max_pool_backward(pool_geometry(node, graph_[node.input()].shape), step.choice.get(),
                               from.get(), to.get());
  } else if (node.op == Op::kRelu) {
    kernels_.relu_backward(node.shape.size(), step.off.data(), from.get(), to.get());
  } else if (node.op == Op::kSoftmax) {
    softmax_backward(node.shape.size(), kernels_.lanes, values(id), from.get(), to.get());
  } else {
    elementwise_backward(node, kernels_, values(node.input()), from.get(), to.get());
  }
  return to;
}

void Network::step_back(TensorId id) {
  const auto& node = graph_[id];
  auto from = std::move(steps_[id].gradient);
  if (!from || node.op == Op::kConstant) return;
  if (is_linear_map(node)) {
    for (std::size_t i = 0; i < node.operands.size(); ++i) {
      add_linear_map(graph_, node, i, kernels_, Direction::kBackward, from.get(),
                     gradient(node.operands[i]));
    }
  } else if (node.op == Op::kBinary) {
    for (const auto operand : node.operands) add_gradient(operand, from);
  } else if (node.op == Op::kConv && !direct_) {
    step_back_tiled(id, from.get());
  } else {
    add_gradient(node.input(), gradient_by_input(id, std::move(from)));
  }
}

void Network::unpool(TensorId conv, std::span<const LaneTerm> terms) {
  const auto& step = steps_[conv];
  const auto& geometry = step.forward.geometry;
  const auto area = geometry.out.area();
  auto to = buffers_.take(floats(conv - 1));
  kernels_.unpool_conv(geometry, step.unpool.tables.data(), steps_[conv + 2].choice.get(),
                       gradient(conv + 2), to.get());
  drop_gradient(conv + 2);
  // A lane without a term in the channel has zeros added, which leaves its bits as they are.
  for (std::size_t channel = 0; channel < step.unpool.by_channel.size(); ++channel) {
    Buffer of_terms;
    for (const auto& term : terms) {
      if (term.term.tensor != conv && term.term.tensor != conv + 1) continue;
      if (term.term.index / (term.term.element ? area : 1) != channel) continue;
      if (!of_terms) {
        of_terms = buffers_.take(area * kernels_.lanes);
        std::fill_n(of_terms.get(), area * kernels_.lanes, 0.0F);
      }
      add_term(term, of_terms.get(), channel * area);
    }
    if (!of_terms) continue;
    const auto part = buffers_.take(floats(conv - 1));
    apply(graph_[conv], step.unpool.by_channel[channel], of_terms.get(), part.get());
    kernels_.add(geometry.in.size(), to.get(), part.get(), to.get());
  }
  steps_[conv - 1].gradient = std::move(to);
}

Buffer Network::backward(std::span<const LaneTerm> terms) {
  TensorId top = 0;
  for (const auto& term : terms) top = std::max(top, term.term.tensor);
  // A term takes the same path whether or not another lane has one further up.
  while (unpools(top) || unpools(top - 1)) ++top;
  compute_to(top);
  for (TensorId id = top; id >= 0; --id) {
    for (const auto& term : terms) {
      if (term.term.tensor == id) add_term(term, gradient(id));
    }
    if (unpools(id - 2)) {
      id -= 2;
      unpool(id, terms);
    } else if (id > 0) {
      step_back(id);
    }
  }
  return std::move(steps_.front().gradient);
}

}  // namespace dxrun::lanes
