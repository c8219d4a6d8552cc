// The forward pass, and what is read of it. network_backward.cpp has the rest.
#include "backend/lanes/network.hpp"

#include <algorithm>
#include <utility>

#include "backend/lanes/plain.hpp"
#include "base/ranges.hpp"

namespace dxrun::lanes {

Network::Network(const Graph& graph, const Kernels& kernels, Buffer input, Buffers& buffers)
    : graph_{graph},
      kernels_{kernels},
      buffers_{buffers},
      direct_{is_small_chain(graph)},
      plans_{plan_nodes(graph)},
      steps_(plans_.size()) {
  steps_.front() = {.values = std::move(input), .kept = true};
  for (TensorId id = 0; id <= graph.last(); ++id) set_up(id);
  for (const auto& layer : graph.layers()) {
    const auto& writer = plans_[plans_[layer.tensor].with];
    steps_[layer.tensor].summarised_when_written =
        writer.kind == Kind::kTiled && (layer.tensor == writer.conv || layer.tensor == writer.with);
  }
  pack_weights();
}

void Network::set_up(TensorId id) {
  constexpr std::size_t kSpareBits = 4;  // a kernel may read 8 bytes for one element's
  const auto& node = graph_[id];
  auto& step = steps_[id];
  if (direct_ || node.shape.area() == 1 || node.op == Op::kConstant || node.op == Op::kSoftmax ||
      id == graph_.scores() || id == graph_.last())
    keep(id);
  if (node.op == Op::kUnary) keep(node.input());
  if (node.op == Op::kConstant) {
    for (float* to = step.values.get(); const float value : node.as<Constant>().values)
      to = std::fill_n(to, kernels_.lanes, value);
  }
  if (node.op == Op::kRelu && !is_deferred_relu(id))
    step.off.resize(node.shape.size() + kSpareBits);
  if (takes_maximum(node)) step.choice = buffers_.permanent(floats(id));
  if (node.shape.area() > 1) {
    step.summaries = buffers_.permanent(kernels_.lanes * node.shape.channels * kSummaryVectors);
    step.summarised.resize(node.shape.channels);
  }
}

void Network::pack_weights() {
  for (const TensorId id : graph_.weighted()) {
    const auto& node = graph_[id];
    const auto input = graph_[node.input()].shape;
    auto& step = steps_[id];
    if (node.op == Op::kConv && !direct_) {
      step.tiled_forward = tile_forward(node, input, kernels_.block);
      continue;
    }
    step.forward = pack_forward(node, input);
    step.backward = pack_backward(node, input);
    if (direct_ && can_unpool(graph_, id)) step.unpool = pack_unpool(node, input);
  }
}

bool Network::keep(TensorId tensor) {
  auto& step = steps_[plans_[tensor].home];
  if (std::exchange(step.kept, true)) return false;
  step.values = buffers_.permanent(floats(tensor));
  return true;
}

void Network::require(TensorId tensor) {
  if (keep(tensor)) forward();
  compute_to(tensor);
}

// A final softmax is seldom read, so it waits until it is.
void Network::forward() {
  ++pass_;
  computed_ = 0;
  const auto& last = graph_[graph_.last()];
  compute_to(graph_.last() - (last.op == Op::kSoftmax && steps_[last.input()].kept ? 1 : 0));
}

void Network::compute_to(TensorId tensor) {
  while (computed_ < tensor) {
    const TensorId id = ++computed_;
    const auto& plan = plans_[id];
    if (plan.kind == Kind::kHalved) {
      const auto& layer = steps_[plan.conv].forward;
      kernels_.conv_and_halve(layer.geometry, layer.weights.data(), layer.bias.data(),
                              values(graph_[plan.conv].input()), output(plan.conv), output(id),
                              steps_[id].choice.get());
    } else if (plan.kind == Kind::kTiled) {
      compute_tiled(id);
    } else if (plan.kind == Kind::kAlone && graph_[id].op != Op::kConstant) {
      compute(id);
    }
    if (graph_[id].rounds() && steps_[id].values) {
      for (auto& value : std::span{steps_[id].values.get(), floats(id)})
        value = round_to(graph_[id].precision, value);
    }
    for (const auto used : plan.last_uses) {
      if (!steps_[used].kept) steps_[used].values.reset();
    }
  }
}

float* Network::output(TensorId id, TensorId source) {
  auto& step = steps_[id];
  if (step.kept) return step.values.get();
  const bool spent = source >= 0 && contains(plans_[id].last_uses, plans_[source].home);
  step.values = spent ? buffers_.take(floats(id), steps_[plans_[source].home].values)
                      : buffers_.take(floats(id));
  return step.values.get();
}

void Network::compute(TensorId id) {
  const auto& node = graph_[id];
  const auto size = node.shape.size();
  auto& step = steps_[id];
  const float* in = values(node.input());
  if (is_linear_map(node)) {
    float* out = output(id);
    std::fill_n(out, floats(id), 0.0F);
    for (std::size_t i = 0; i < node.operands.size(); ++i)
      add_linear_map(graph_, node, i, kernels_, Direction::kForward, values(node.operands[i]), out);
  } else if (node.is_weighted()) {
    apply(node, step.forward, in, output(id));
  } else if (takes_maximum(node)) {
    kernels_.max_pool(pool_geometry(node, graph_[node.input()].shape),
                      is_deferred_relu(node.input()), in, output(id), step.choice.get());
  } else if (node.op == Op::kSoftmax) {
    softmax(size, kernels_.lanes, in, output(id));
  } else if (node.op == Op::kRelu) {
    kernels_.relu(size, in, output(id, node.input()), step.off.data());
  } else if (node.op == Op::kBinary) {
    kernels_.add(size, in, values(node.operands.back()), output(id, node.input()));
  } else {
    elementwise(node, kernels_, in, output(id, node.input()));
  }
}

void Network::compute_tiled(TensorId id) {
  const auto& plan = plans_[id];
  const auto& conv = graph_[plan.conv];
  const auto inner = [&](TensorId tensor) {
    return tensor < 0 || tensor == id ? nullptr : steps_[tensor].values.get();
  };
  const auto summaries = [&](TensorId tensor) {
    const auto& step = steps_[tensor];
    return summarising_ && step.summarised_when_written ? step.summaries.get() : nullptr;
  };
  const bool adds = plan.addend >= 0;
  const bool overwrites = adds && plans_[plan.addend].home != plans_[conv.input()].home;
  apply(steps_[plan.conv].tiled_forward, values(conv.input()),
        {.bias = conv.bias.data(),
         .convolved = inner(plan.conv),
         .convolved_summaries = plan.conv == id ? nullptr : summaries(plan.conv),
         .addend = adds ? values(plan.addend) : nullptr,
         .summed = inner(plan.sum),
         .relu = graph_[id].op == Op::kRelu ? steps_[id].off.data() : nullptr,
         .summaries = summaries(id),
         .out = output(id, overwrites ? plan.addend : -1)});
}

void Network::apply(const Node& node, const PackedLayer& layer, const float* in, float* out) const {
  if (node.op == Op::kConv) {
    kernels_.conv(layer.geometry, layer.weights.data(), layer.bias.data(), in, out);
  } else {
    kernels_.dense(layer.geometry.in.channels, layer.geometry.out.channels, layer.weights.data(),
                   layer.bias.data(), in, out);
  }
}

void Network::apply(const TiledLayer& layer, const float* in, const Epilogue& epilogue) {
  kernels_.tiled_conv(layer, in, epilogue, buffers_.workspace(layer.workspace * kernels_.lanes));
}

void Network::read(std::size_t lane, TensorId tensor, std::span<float> out) {
  require(tensor);
  const auto lanes = kernels_.lanes;
  for (const float* from = values(tensor) + lane; auto& value : out) {
    value = *from;
    from += lanes;
  }
  if (!is_deferred_relu(tensor)) return;
  for (auto& value : out) value = value <= 0 ? 0 : value;
}

ChannelSummary Network::summarise(std::size_t lane, TensorId tensor, int channel) {
  const auto shape = graph_[tensor].shape;
  const auto lanes = kernels_.lanes;
  auto& step = steps_[tensor];
  if (shape.area() == 1) {
    require(tensor);
    const float stored = values(tensor)[(channel * lanes) + lane];
    const float value = is_deferred_relu(tensor) && stored <= 0 ? 0 : stored;
    return {value, value, value};
  }
  float* summary = step.summaries.get() + (lanes * channel * kSummaryVectors);
  if (step.summarised_when_written) {
    if (!std::exchange(summarising_, true)) forward();
  } else if (step.summarised[channel] != pass_) {
    require(tensor);
    kernels_.summarise(shape, is_deferred_relu(tensor),
                       values(tensor) + (channel * shape.area() * lanes), summary);
    step.summarised[channel] = pass_;
  }
  return {summary[lane], summary[lanes + lane], summary[(2 * lanes) + lane]};
}

}  // namespace dxrun::lanes
