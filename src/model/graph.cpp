#include "model/graph.hpp"

#include <algorithm>
#include <functional>
#include <numeric>

#include "base/error.hpp"

namespace dxrun {
namespace {

constexpr double kMostElements = 1 << 30;

std::size_t bounded(double elements) {
  if (elements > kMostElements)
    throw InputError{"needs an array of {:.0f} values; the limit is 2^30", elements};
  return static_cast<std::size_t>(elements);
}

}  // namespace

Graph::Graph(Shape input) { append(Op::kInput, input, input.area() == 1); }

TensorId Graph::add(Node node) {
  const auto size =
      bounded(std::accumulate(node.dims.begin(), node.dims.end(), 1.0, std::multiplies{}));
  auto rest = node.dims;
  node.shape = {};
  if (!rest.empty()) {
    node.shape.channels = static_cast<int>(rest.at(node.channel_axis));
    rest.erase(rest.begin() + node.channel_axis);
  }
  if (rest.size() > 2) node.shape.width = static_cast<int>(rest.back());
  node.shape.height = static_cast<int>(size / node.shape.size());
  nodes_.push_back(std::move(node));
  return last();
}

Node& Graph::append(Op op, Shape shape, bool flat) {
  Node node{.op = op, .dims = {1, shape.channels, shape.height, shape.width}};
  if (op != Op::kInput) node.operands = {last()};
  if (flat) node.dims.resize(2);
  return nodes_[add(std::move(node))];
}

TensorId Graph::append_same(Op op, Node::Attributes attributes) {
  const auto& from = nodes_.back();
  return add({.op = op,
              .attributes = std::move(attributes),
              .operands = {last()},
              .dims = from.dims,
              .channel_axis = from.channel_axis});
}

Shape Graph::slide(Window window, int channels) const {
  const auto input = nodes_.back().shape;
  const Shape output{channels, window.rows.output(input.height),
                     window.columns.output(input.width)};
  if (output.size() == 0) {
    throw InputError{"a {}x{} window does not fit its input of {}x{}", window.rows.size,
                     window.columns.size, input.height, input.width};
  }
  return output;
}

TensorId Graph::divide(float divisor) { return append_same(Op::kDivide, Division{divisor}); }

TensorId Graph::conv(const std::string& name, int filters, Window window) {
  const double fan_in = 1.0 * nodes_.back().shape.channels * window.rows.size * window.columns.size;
  auto& node = append(Op::kConv, slide(window, filters), false);
  node.name = name;
  node.attributes = Convolution{window};
  node.weights.resize(bounded(fan_in * filters));
  node.bias.resize(filters);
  return last();
}

TensorId Graph::dense(const std::string& name, int units) {
  const auto input = nodes_.back().shape;
  if (input.area() != 1) throw InputError{"a dense layer needs a flatten layer before it"};
  auto& node = append(Op::kDense, {units}, true);
  node.name = name;
  node.weights.resize(bounded(1.0 * input.channels * units));
  node.bias.resize(units);
  return last();
}

TensorId Graph::relu() { return append_same(Op::kRelu); }

TensorId Graph::max_pool(Window window) {
  append(Op::kMaxPool, slide(window, nodes_.back().shape.channels), false).attributes = window;
  return last();
}

TensorId Graph::flatten() {
  append(Op::kFlatten, {static_cast<int>(nodes_.back().shape.size())}, true);
  return last();
}

TensorId Graph::softmax() {
  if (nodes_.back().shape.area() != 1) throw InputError{"softmax needs a dense layer before it"};
  return append_same(Op::kSoftmax, Softmax{});
}

TensorId Graph::apply(Unary unary) { return append_same(Op::kUnary, unary); }

TensorId Graph::affine(std::vector<float> centres, std::vector<float> scales) {
  return append_same(Op::kAffine,
                     Affine{nodes_.back().channel_axis, std::move(centres), std::move(scales)});
}

TensorId Graph::gather(int axis, Dims indices) {
  auto dims = nodes_.back().dims;
  dims[axis] = std::ssize(indices);
  return add({.op = Op::kGather,
              .attributes = Gather{axis, std::move(indices)},
              .operands = {last()},
              .dims = dims,
              .channel_axis = nodes_.back().channel_axis});
}

void Graph::mark_layer(const std::string& name) {
  TensorId source = last();
  while (nodes_[source].op == Op::kMaxPool) source = nodes_[source].input();
  const auto& node = nodes_.back();
  layers_.push_back({name, last(), nodes_[source].op == Op::kRelu ? nodes_[source].input() : -1,
                     node.op == Op::kRelu ? node.input() : last()});
}

void Graph::reduce_to(Precision precision) {
  if (precision == Precision::kFp32) return;
  auto first = preprocessed_;
  while (nodes_[first].op == Op::kGather) first = nodes_[first].input();
  for (TensorId id = first; id <= answer(); ++id) nodes_[id].precision = precision;
  round_weights();
}

void Graph::round_weights() {
  for (auto& node : nodes_) {
    if (node.precision == Precision::kFp32) continue;
    const auto round = [&](std::span<float> values) {
      for (auto& value : values) value = round_to(node.precision, value);
    };
    round(node.weights);
    round(node.bias);
    if (node.op == Op::kConstant) round(node.as<Constant>().values);
  }
}

std::vector<TensorId> Graph::weighted() const {
  std::vector<TensorId> ids;
  for (TensorId id = 0; id <= last(); ++id) {
    if (nodes_[id].is_weighted()) ids.push_back(id);
  }
  return ids;
}

TensorId Graph::scores() const {
  const auto& node = nodes_.back();
  const bool squashed = output_kind_ == OutputKind::kValues && node.applies(Function::kAtan);
  return squashed || ends_in_softmax() ? node.input() : last();
}

Graph Graph::preprocessing() const {
  Graph start{Shape{}};
  start.nodes_.assign(nodes_.begin(), nodes_.begin() + preprocessed_ + 1);
  start.end_preprocessing();
  return start;
}

std::size_t Graph::neurons() const {
  std::size_t count = 0;
  for (const auto& layer : layers_) count += nodes_[layer.tensor].shape.channels;
  return count;
}

std::size_t Graph::parameters() const {
  std::size_t count = 0;
  for (const auto& node : nodes_) count += node.weights.size() + node.bias.size();
  return count;
}

std::size_t Graph::multiply_adds() const {
  std::size_t count = 0;
  for (const auto& node : nodes_) {
    if (node.is_weighted()) count += node.weights.size() * node.shape.area();
    if (node.op == Op::kMatMul) count += node.shape.size() * nodes_[node.input()].dims.back();
  }
  return count;
}

std::vector<float> Graph::flat_weights() const {
  std::vector<float> values;
  values.reserve(parameters());
  for (const auto& node : nodes_) {
    values.insert(values.end(), node.weights.begin(), node.weights.end());
    values.insert(values.end(), node.bias.begin(), node.bias.end());
  }
  return values;
}

void Graph::set_flat_weights(std::span<const float> values) {
  if (values.size() != parameters()) throw InputError{"stored weights do not fit their layers"};
  for (auto& node : nodes_) {
    for (const auto part : {std::span{node.weights}, std::span{node.bias}}) {
      std::ranges::copy(values.first(part.size()), part.begin());
      values = values.subspan(part.size());
    }
  }
}

}  // namespace dxrun
