#include "backend/lanes/chain.hpp"

#include <algorithm>
#include <utility>

#include "backend/lanes/plain.hpp"

namespace dxrun::lanes {
namespace {

constexpr std::size_t kSummaryVectors = 3;

void spread_by_stride(const Node& node, Shape spread, std::size_t lanes, const float* in,
                      float* out) {
  const auto [rows, columns] = node.window();
  std::fill_n(out, spread.size() * lanes, 0.0F);
  for (std::ptrdiff_t channel = 0; channel < node.shape.channels; ++channel) {
    for (std::ptrdiff_t y = 0; y < node.shape.height; ++y) {
      const auto line = ((channel * spread.height) + (y * rows.stride)) * spread.width;
      for (std::ptrdiff_t x = 0; x < node.shape.width; ++x, in += lanes) {
        std::copy_n(in, lanes, out + ((line + (x * columns.stride)) * lanes));
      }
    }
  }
}

}  // namespace

Chain::Chain(const Graph& graph, const Kernels& kernels, const float* input, Arena& arena)
    : graph_{graph}, kernels_{kernels}, steps_(graph.nodes().size()) {
  for (TensorId id = 0; id <= graph.last(); ++id) {
    const auto& node = graph[id];
    auto& step = steps_[id];
    step.deferred_relu =
        node.op == Op::kRelu && id < graph.last() && graph[id + 1].op == Op::kMaxPool;
    step.halved = is_halved(graph, id) && !node.rounds() && !graph[id + 2].rounds();
    if (node.op == Op::kInput) {
      step.values = input;
    } else if (node.is_view() || step.deferred_relu) {
      step.values = steps_[node.input()].values;
    } else {
      step.values = step.storage = arena.allocate(node.shape.size() * kernels.lanes);
    }
    if (node.op == Op::kMaxPool) step.choice = arena.allocate(node.shape.size() * kernels.lanes);
    if (node.shape.area() > 1) {
      step.summaries = arena.allocate(node.shape.channels * kSummaryVectors * kernels.lanes);
      step.summarised.resize(node.shape.channels);
    }
  }
  pack_weights();
}

void Chain::pack_weights() {
  for (const TensorId id : graph_.weighted()) {
    const auto& node = graph_[id];
    const auto input = graph_[node.input()].shape;
    steps_[id].forward = pack_forward(node, input);
    steps_[id].backward = pack_backward(node, input);
    if (can_unpool(graph_, id)) steps_[id].unpool = pack_unpool(node, input);
  }
}

std::size_t Chain::scratch_size() const {
  std::size_t largest = 0;
  for (TensorId id = 0; id <= graph_.last(); ++id) {
    largest = std::max({largest, graph_[id].shape.size(), steps_[id].backward.geometry.in.size()});
  }
  return largest * kernels_.lanes;
}

void Chain::apply(const Node& node, const PackedLayer& layer, const float* in, float* out) const {
  if (node.op == Op::kConv) {
    kernels_.conv(layer.geometry, layer.weights.data(), layer.bias.data(), in, out);
  } else {
    kernels_.dense(layer.geometry.in.channels, layer.geometry.out.channels, layer.weights.data(),
                   layer.bias.data(), in, out);
  }
}

// A final softmax is seldom read, so it waits until it is.
void Chain::forward() {
  ++pass_;
  computed_ = 0;
  compute_to(graph_.last() - (graph_[graph_.last()].op == Op::kSoftmax ? 1 : 0));
}

void Chain::compute_to(TensorId tensor) {
  while (computed_ < tensor) {
    const TensorId id = ++computed_;
    const auto& node = graph_[id];
    auto& step = steps_[id];
    const float* in = steps_[node.input()].values;
    float* out = step.storage;
    if (step.halved) {
      computed_ += 2;
      kernels_.conv_and_halve(step.forward.geometry, step.forward.weights.data(),
                              step.forward.bias.data(), in, out, steps_[computed_].storage,
                              steps_[computed_].choice);
      continue;
    }
    switch (node.op) {
      case Op::kDivide: {
        const auto [divisor, shift] = node.as<Division>();
        kernels_.divide(node.shape.size(), divisor, in, out);
        if (shift == 0) break;
        for (auto& value : std::span{out, node.shape.size() * kernels_.lanes}) value += shift;
        break;
      }
      case Op::kConv:
      case Op::kDense:
        apply(node, step.forward, in, out);
        break;
      case Op::kRelu:
        if (!step.deferred_relu) kernels_.relu(node.shape.size(), in, out);
        break;
      case Op::kMaxPool:
        kernels_.max_pool({graph_[node.input()].shape, node.shape, node.window()},
                          steps_[node.input()].deferred_relu, in, out, step.choice);
        break;
      case Op::kSoftmax:
        softmax(node.shape.size(), kernels_.lanes, in, out);
        break;
      default:
        if (is_plain(node)) plain_forward(node, graph_[node.input()], kernels_.lanes, in, out);
    }
    if (!node.rounds()) continue;
    for (auto& value : std::span{out, node.shape.size() * kernels_.lanes})
      value = round_to(node.precision, value);
  }
}

void Chain::read(std::size_t lane, TensorId tensor, std::span<float> values) {
  compute_to(tensor);
  const auto lanes = kernels_.lanes;
  for (const float* from = steps_[tensor].values + lane; auto& value : values) {
    value = *from;
    from += lanes;
  }
  if (!steps_[tensor].deferred_relu) return;
  for (auto& value : values) value = value <= 0 ? 0 : value;
}

ChannelSummary Chain::summarise(std::size_t lane, TensorId tensor, int channel) {
  compute_to(tensor);
  const auto shape = graph_[tensor].shape;
  const auto lanes = kernels_.lanes;
  auto& step = steps_[tensor];
  const float* values = step.values + (channel * shape.area() * lanes);
  if (shape.area() == 1) {
    const float value = step.deferred_relu && values[lane] <= 0 ? 0 : values[lane];
    return {value, value, value};
  }
  float* summary = step.summaries + (channel * kSummaryVectors * lanes);
  if (std::exchange(step.summarised[channel], pass_) != pass_) {
    kernels_.summarise(shape, step.deferred_relu, values, summary);
  }
  return {summary[lane], summary[lanes + lane], summary[(2 * lanes) + lane]};
}

// At a deferred ReLU the gradient has already passed the ReLU, inside the pool's backward step.
void Chain::add_term(const LaneTerm& term, float* gradient, std::size_t origin) const {
  const auto& step = steps_[term.term.tensor];
  const std::size_t lanes = kernels_.lanes;
  const std::size_t count = term.term.element ? 1 : graph_[term.term.tensor].shape.area();
  const float share = term.term.weight / static_cast<float>(count);
  const std::size_t first = (term.term.index * count * lanes) + term.lane;
  for (std::size_t i = first; i < first + (count * lanes); i += lanes) {
    gradient[i - (origin * lanes)] +=
        step.deferred_relu ? share * static_cast<float>(step.values[i] > 0) : share;
  }
}

void Chain::step_back(TensorId id, Scratch& scratch) const {
  auto& [gradient, spare, extra] = scratch;
  const auto& node = graph_[id];
  const auto& step = steps_[id];
  switch (node.op) {
    case Op::kDivide:
      kernels_.divide(node.shape.size(), node.as<Division>().divisor, gradient, gradient);
      break;
    case Op::kConv:
    case Op::kDense:
      if (step.backward.geometry.in != node.shape) {
        spread_by_stride(node, step.backward.geometry.in, kernels_.lanes, gradient, spare);
        std::swap(gradient, spare);
      }
      apply(node, step.backward, gradient, spare);
      std::swap(gradient, spare);
      break;
    case Op::kRelu:
      if (!step.deferred_relu)
        kernels_.relu_backward(node.shape.size(), step.values, gradient, gradient);
      break;
    case Op::kMaxPool:
      kernels_.max_pool_backward({graph_[node.input()].shape, node.shape, node.window()},
                                 step.choice, gradient, spare);
      std::swap(gradient, spare);
      break;
    case Op::kSoftmax:
      softmax_backward(node.shape.size(), kernels_.lanes, step.values, gradient);
      break;
    default:
      if (!is_plain(node)) break;
      plain_backward(node, graph_[node.input()], kernels_.lanes, steps_[node.input()].values,
                     gradient, spare);
      std::swap(gradient, spare);
  }
}

void Chain::unpool(TensorId conv, std::span<const LaneTerm> terms, Scratch& scratch) const {
  auto& [gradient, spare, extra] = scratch;
  const auto& step = steps_[conv];
  const auto& geometry = step.forward.geometry;
  const auto area = geometry.out.area();
  kernels_.unpool_conv(geometry, step.unpool.tables.data(), steps_[conv + 2].choice, gradient,
                       spare);
  std::swap(gradient, spare);
  // A lane without a term in the channel has zeros added, which leaves its bits as they are.
  for (std::size_t channel = 0; channel < step.unpool.by_channel.size(); ++channel) {
    bool any = false;
    for (const auto& term : terms) {
      if (term.term.tensor != conv && term.term.tensor != conv + 1) continue;
      if (term.term.index / (term.term.element ? area : 1) != channel) continue;
      if (!std::exchange(any, true)) std::fill_n(extra, area * kernels_.lanes, 0.0F);
      add_term(term, extra, channel * area);
    }
    if (!any) continue;
    apply(graph_[conv], step.unpool.by_channel[channel], extra, spare);
    kernels_.add(geometry.in.size(), spare, gradient);
  }
}

const float* Chain::backward(std::span<const LaneTerm> terms, Scratch scratch) {
  TensorId top = 0;
  for (const auto& term : terms) top = std::max(top, term.term.tensor);
  // A term takes the same path whether or not another lane has one further up.
  while (unpools(top) || unpools(top - 1)) ++top;
  compute_to(top);
  std::fill_n(scratch.gradient, graph_[top].shape.size() * kernels_.lanes, 0.0F);
  for (TensorId id = top; id >= 0; --id) {
    for (const auto& term : terms) {
      if (term.term.tensor == id) add_term(term, scratch.gradient);
    }
    if (unpools(id - 2)) {
      id -= 2;
      unpool(id, terms, scratch);
    } else {
      step_back(id, scratch);
    }
  }
  return scratch.gradient;
}

}  // namespace dxrun::lanes
