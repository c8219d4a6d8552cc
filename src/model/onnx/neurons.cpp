#include <algorithm>
#include <set>

#include <fmt/format.h>

#include "base/error.hpp"
#include "model/onnx/passes.hpp"

namespace dxrun::onnx {
namespace {

bool slides(const Node& node) {
  return node.op == Op::kConv || node.op == Op::kMaxPool || node.op == Op::kAveragePool;
}

// Convolutions have their channels first and dense layers last. Other nodes keep their operand's.
void find_channel_axes(Program& program) {
  for (auto& node : std::span{program}.subspan(1)) {
    const int rank = static_cast<int>(node.dims.size());
    node.channel_axis = rank == 4 && node.op != Op::kDense ? 1 : std::max(rank - 1, 0);
    if (slides(node) && program[node.input()].op == Op::kReshape)
      program[node.input()].channel_axis = 1;
    if (slides(node) || node.op == Op::kDense || node.op == Op::kConstant) continue;
    const auto& from = program[std::ranges::max(node.operands, {}, [&](TensorId id) {
      return program[id].op == Op::kConstant ? 0 : elements_of(program[id].dims);
    })];
    if (node.op == Op::kTranspose) {
      const auto& order = node.as<Transpose>().order;
      node.channel_axis =
          static_cast<int>(std::ranges::find(order, from.channel_axis) - order.begin());
    } else if (node.op != Op::kReshape) {
      node.channel_axis = from.channel_axis;
    } else if (!from.dims.empty() && from.dims[from.channel_axis] > 1) {
      node.channel_axis =
          same_axis(from.dims, from.channel_axis, node.dims).value_or(node.channel_axis);
    }
  }
}

class LayerFinder {
 public:
  explicit LayerFinder(const Graph& graph) : graph_{graph}, readers_{readers_of(graph.nodes())} {}

  std::vector<Layer> run() && {
    const auto scores = graph_.scores();
    for (TensorId id = graph_.preprocessed() + 1; id <= scores; ++id) {
      if (taken_.contains(id) || !starts_layer(graph_[id])) continue;
      const auto end = end_of_activation(id);
      layers_.push_back({name_of(id), end, before_rectifier(end, id), id});
    }
    std::ranges::sort(layers_, {}, &Layer::tensor);
    if (layers_.empty() || layers_.back().tensor != scores) add_scores(scores);
    if (scores != graph_.last())
      layers_.push_back({name_of(graph_.last()), graph_.last(), -1, graph_.last()});
    return std::move(layers_);
  }

 private:
  bool starts_layer(const Node& node) const {
    if (node.is_weighted() || slides(node)) return true;
    if (node.op == Op::kReduce) {  // a global pool
      return node.dims.size() == 4 && node.as<Reduction>().axes.size() == 2 &&
             node.shape.area() == 1;
    }
    return node.applies(Function::kAdd) && std::ranges::all_of(node.operands, [&](TensorId id) {
             return graph_[id].op != Op::kConstant && graph_[id].dims == node.dims;
           });
  }

  // The furthest tensor that is a function of `origin` element by element, and that all of the way
  // there leads to. An activation thus ends in the same place as one operator or as several.
  TensorId end_of_activation(TensorId origin) {
    constexpr std::size_t kLongestActivation = 64;
    std::set members{origin};
    std::multiset<TensorId> waiting{readers_[origin].begin(), readers_[origin].end()};
    TensorId end = origin;
    while (!waiting.empty() && members.size() < kLongestActivation) {
      const auto id = *waiting.begin();
      const auto& node = graph_[id];
      const bool elementwise =
          is_pointwise(node) || node.op == Op::kBinary || node.op == Op::kWhere;
      if (!elementwise || id > graph_.scores() || node.dims != graph_[origin].dims ||
          !std::ranges::all_of(node.operands, [&](TensorId operand) {
            return members.contains(operand) || graph_[operand].op == Op::kConstant;
          })) {
        break;
      }
      members.insert(id);
      waiting.erase(id);
      if (waiting.empty()) end = id;
      waiting.insert(readers_[id].begin(), readers_[id].end());
    }
    taken_.insert(members.begin(), members.upper_bound(end));
    return end;
  }

  // Quantisers drop a ReLU whose work their own lower bound does.
  static bool rectifies(const Node& node) {
    if (node.op == Op::kRequantize) {
      const auto& quantization = node.as<Quantization>();
      return std::ranges::all_of(quantization.grid.centres,
                                 [&](float zero) { return zero == quantization.low; });
    }
    return node.op == Op::kRelu || (node.applies(Function::kClip) && node.as<Unary>().low() == 0);
  }

  TensorId before_rectifier(TensorId id, TensorId origin) const {
    TensorId before = -1;
    for (;; id = graph_[id].input()) {
      const auto& node = graph_[id];
      if (rectifies(node)) before = node.input();
      const bool passes =
          rectifies(node) || node.op == Op::kRequantize || (node.op == Op::kMaxPool && before < 0);
      if (!passes) break;
    }
    return before >= 0 && graph_[before].shape.channels == graph_[origin].shape.channels ? before
                                                                                         : -1;
  }

  // Scores that only reshape or mirror the last layer take its place.
  void add_scores(TensorId scores) {
    auto source = scores;
    while (graph_[source].op == Op::kReshape || graph_[source].op == Op::kAffine ||
           (graph_[source].op == Op::kGather && graph_[graph_[source].input()].shape.size() == 1)) {
      source = graph_[source].input();
    }
    if (layers_.empty() || layers_.back().tensor != source) layers_.push_back({unique("scores")});
    layers_.back() = {layers_.back().name, scores, -1, scores};
  }

  std::string name_of(TensorId id) {
    const auto& name = graph_[id].name;
    return unique(name.starts_with('/') ? name.substr(1) : name);
  }

  std::string unique(const std::string& name) {
    return names_.insert(name).second ? name : unique(fmt::format("{}_{}", name, names_.size()));
  }

  const Graph& graph_;
  std::vector<std::vector<TensorId>> readers_;
  std::set<TensorId> taken_;
  std::set<std::string> names_{""};
  std::vector<Layer> layers_;
};

}  // namespace

void append_with_layers(Program program, Graph& graph) {
  find_channel_axes(program);
  std::int64_t values = 0;
  std::vector ids{graph.last()};
  for (auto& node : std::span{program}.subspan(1)) {
    values += elements_of(node.dims);
    if (values > 2 * kMostElements)
      throw InputError{"its tensors for one input pass the limit of 2^31 values"};
    renumber(node, ids);
    ids.push_back(graph.add(std::move(node)));
  }
  for (auto& layer : LayerFinder{graph}.run()) graph.add_layer(std::move(layer));
}

}  // namespace dxrun::onnx
