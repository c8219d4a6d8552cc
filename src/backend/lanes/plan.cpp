#include "backend/lanes/plan.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "backend/lanes/plain.hpp"
#include "backend/lanes/tiled.hpp"
#include "backend/lanes/weights.hpp"

namespace dxrun::lanes {
namespace {

// In values for one input. Past these, a vector's worth of tensors or the weights leave the caches,
// and LibTorch's blocked matrix products do better.
constexpr std::size_t kMostInSmallGraph = 1 << 18;
constexpr std::size_t kMostInGraph = 1 << 22;
constexpr std::size_t kMostInTensor = 1 << 17;
constexpr std::size_t kMostParameters = 1 << 22;

std::size_t values_in(const Node& node) { return node.shape.size(); }

template <class Count>
std::size_t total(const Graph& graph, Count count) {
  std::size_t sum = 0;
  for (const auto& node : graph.nodes()) sum += count(node);
  return sum;
}

bool is_chain(const Graph& graph) {
  for (TensorId id = 1; id <= graph.last(); ++id) {
    if (graph[id].operands != std::vector{id - 1}) return false;
  }
  return true;
}

bool has_usual_window(const Node& node) {
  const auto usual = [](Axis axis) {
    return axis.dilation == 1 && std::max(axis.pad_before, axis.pad_after) < axis.size;
  };
  return usual(node.window().rows) && usual(node.window().columns);
}

// Tensors lie in memory as they are read, channels first.
bool has_kernel(const Graph& graph, const Node& node) {
  if (node.dims.empty() ||
      (node.shape.channels > 1 && elements_of(std::span{node.dims}.first(node.channel_axis)) > 1)) {
    return false;
  }
  if (node.op == Op::kConstant) return true;
  const auto& source = graph[node.input()];
  const bool on_one_image = node.dims.front() == 1 && source.channel_axis == 1;
  switch (node.op) {
    case Op::kConv:
      return on_one_image && node.as<Convolution>().groups == 1;
    case Op::kMaxPool:
    case Op::kAveragePool:
      return on_one_image && has_usual_window(node);
    case Op::kReduce:
      return on_one_image && node.shape == Shape{source.shape.channels} &&
             (is_linear_map(node) || node.as<Reduction>().function == Function::kMaximum);
    case Op::kDense:
      return node.shape.area() == 1 && source.shape.area() == 1;
    case Op::kSoftmax:
      return node.dims[node.as<Softmax>().axis] == elements_of(node.dims);
    case Op::kBinary:
      return node.applies(Function::kAdd) && source.dims == graph[node.operands.back()].dims;
    default:
      return node.op == Op::kDivide || node.op == Op::kRelu || node.op == Op::kAffine ||
             node.op == Op::kUnary || node.is_view() || is_linear_map(node);
  }
}

// For a graph that is not small.
std::string why_slow(const Graph& graph) {
  constexpr std::size_t kCostOfScalarValue = 500;  // in multiply-adds
  const auto largest = values_in(*std::ranges::max_element(graph.nodes(), {}, values_in));
  if (largest > kMostInTensor)
    return fmt::format("a tensor holds {} values, over the limit of {}", largest, kMostInTensor);
  if (const auto values = total(graph, values_in); values > kMostInGraph)
    return fmt::format("its tensors hold {} values, over the limit of {}", values, kMostInGraph);
  const auto scalar = total(graph, [](const Node& node) {
    return node.op == Op::kUnary || node.rounds() ? node.shape.size() : 0;
  });
  if (scalar * kCostOfScalarValue > graph.multiply_adds())
    return "it is large, and has a reduced precision or other activations than ReLU";
  const auto saved = total(graph, [](const Node& node) {
    return suits_winograd(node) ? node.weights.size() * node.shape.area() : 0;
  });
  if (is_chain(graph) && 2 * saved < graph.multiply_adds())
    return "it is a large chain, and less than half of its work is in 3x3 convolutions";
  return "";
}

using Kind = NodePlan::Kind;

void fuse_pools(const Graph& graph, std::vector<NodePlan>& plans) {
  for (TensorId id = 1; id < graph.last(); ++id) {
    if (graph[id].op == Op::kRelu && graph[id + 1].op == Op::kMaxPool)
      plans[id].kind = Kind::kAlias;
    if (!is_halved(graph, id) || graph[id].rounds() || graph[id + 2].rounds()) continue;
    plans[id].kind = Kind::kFused;
    plans[id].with = id + 2;
    plans[id + 2].kind = Kind::kHalved;
    plans[id + 2].conv = id;
  }
}

void fuse_epilogue(const Graph& graph, TensorId conv, std::vector<NodePlan>& plans) {
  TensorId last = conv;
  const auto extend = [&](Op op) {
    const auto& readers = plans[last].readers;
    if (readers.size() != 1 || graph[last].rounds()) return false;
    const auto next = readers.front();
    if (graph[next].op != op || graph[next].rounds() || plans[next].kind != Kind::kAlone ||
        graph[next].shape != graph[conv].shape)
      return false;
    last = next;
    return true;
  };
  const TensorId sum = extend(Op::kBinary) ? last : -1;
  extend(Op::kRelu);
  for (const auto inner : {conv, sum}) {
    if (inner < 0) continue;
    plans[inner].kind = Kind::kFused;
    plans[inner].with = last;
  }
  auto& plan = plans[last];
  plan.kind = Kind::kTiled;
  plan.conv = conv;
  plan.sum = sum;
  if (sum >= 0) plan.addend = graph[sum].operands[graph[sum].input() == conv ? 1 : 0];
}

}  // namespace

std::string obstacle(const Graph& graph) {
  for (TensorId id = 1; id <= graph.last(); ++id) {
    if (has_kernel(graph, graph[id])) continue;
    return id <= graph.preprocessed() ? "it resizes its input"
                                      : fmt::format("it has no kernel for \"{}\"", graph[id].name);
  }
  if (graph.parameters() > kMostParameters) {
    return fmt::format("it has {} parameters, over the limit of {}", graph.parameters(),
                       kMostParameters);
  }
  return total(graph, values_in) > kMostInSmallGraph ? why_slow(graph) : "";
}

bool is_small_chain(const Graph& graph) {
  return is_chain(graph) && total(graph, values_in) <= kMostInSmallGraph &&
         std::ranges::all_of(graph.nodes(), has_usual_window);
}

std::vector<NodePlan> plan_nodes(const Graph& graph) {
  std::vector<NodePlan> plans;
  for (auto& readers : readers_of(graph.nodes())) {
    const auto id = static_cast<TensorId>(plans.size());
    plans.push_back({.kind = graph[id].is_view() ? Kind::kAlias : Kind::kAlone,
                     .home = id,
                     .with = id,
                     .readers = std::move(readers)});
  }
  if (is_small_chain(graph)) {
    fuse_pools(graph, plans);
  } else {
    for (const TensorId id : graph.weighted()) {
      if (graph[id].op == Op::kConv) fuse_epilogue(graph, id, plans);
    }
  }
  std::vector<TensorId> last_use(plans.size(), -1);
  for (TensorId id = 1; id <= graph.last(); ++id) {
    if (plans[id].kind == Kind::kAlias) plans[id].home = plans[graph[id].input()].home;
    for (const auto operand : graph[id].operands) {
      auto& last = last_use[plans[operand].home];
      last = std::max(last, plans[id].with);
    }
  }
  for (TensorId id = 0; id <= graph.last(); ++id) {
    if (last_use[id] >= 0) plans[last_use[id]].last_uses.push_back(id);
  }
  return plans;
}

}  // namespace dxrun::lanes
