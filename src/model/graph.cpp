#include "model/graph.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "base/error.hpp"
#include "base/sha256.hpp"

namespace dxrun {
namespace {

constexpr double kMostElements = 1 << 30;

std::size_t bounded(double elements) {
  if (elements > kMostElements) {
    throw InputError{fmt::format("needs an array of {:.0f} values; the limit is 2^30", elements)};
  }
  return static_cast<std::size_t>(elements);
}

}  // namespace

int Axis::output(int input) const {
  const int room = input + pad_before + pad_after - size;
  return room < 0 ? 0 : (room / stride) + 1;
}

Graph::Graph(Shape input) { append(Op::kInput, input); }

Node& Graph::append(Op op, Shape shape) {
  bounded(static_cast<double>(shape.area()) * shape.channels);
  return nodes_.emplace_back(Node{.op = op, .input = last(), .shape = shape});
}

Shape Graph::slide(Window window, int channels) const {
  const auto input = nodes_.back().shape;
  const Shape output{channels, window.rows.output(input.height),
                     window.columns.output(input.width)};
  if (output.size() == 0) {
    throw InputError{fmt::format("a {}x{} window does not fit its input of {}x{}", window.rows.size,
                                 window.columns.size, input.height, input.width)};
  }
  return output;
}

TensorId Graph::divide(float divisor) {
  append(Op::kDivide, nodes_.back().shape).divisor = divisor;
  return last();
}

TensorId Graph::conv(const std::string& name, int filters, Window window) {
  const double fan_in = 1.0 * nodes_.back().shape.channels * window.rows.size * window.columns.size;
  auto& node = append(Op::kConv, slide(window, filters));
  node.name = name;
  node.window = window;
  node.weights.resize(bounded(fan_in * filters));
  node.bias.resize(filters);
  return last();
}

TensorId Graph::dense(const std::string& name, int units) {
  const auto input = nodes_.back().shape;
  if (input.area() != 1) throw InputError{"a dense layer needs a flatten layer before it"};
  auto& node = append(Op::kDense, {units});
  node.name = name;
  node.weights.resize(bounded(1.0 * input.channels * units));
  node.bias.resize(units);
  return last();
}

TensorId Graph::relu() {
  append(Op::kRelu, nodes_.back().shape);
  return last();
}

TensorId Graph::max_pool(Window window) {
  append(Op::kMaxPool, slide(window, nodes_.back().shape.channels)).window = window;
  return last();
}

TensorId Graph::flatten() {
  append(Op::kFlatten, {static_cast<int>(nodes_.back().shape.size())});
  return last();
}

TensorId Graph::softmax() {
  if (nodes_.back().shape.area() != 1) throw InputError{"softmax needs a dense layer before it"};
  append(Op::kSoftmax, nodes_.back().shape);
  return last();
}

void Graph::mark_layer(const std::string& name) {
  TensorId source = last();
  while (nodes_[source].op == Op::kMaxPool) source = nodes_[source].input;
  layers_.push_back({name, last(), nodes_[source].op == Op::kRelu ? nodes_[source].input : -1});
}

std::vector<TensorId> Graph::weighted() const {
  std::vector<TensorId> ids;
  for (TensorId id = 0; id <= last(); ++id) {
    if (!nodes_[id].weights.empty()) ids.push_back(id);
  }
  return ids;
}

TensorId Graph::scores() const { return ends_in_softmax() ? nodes_.back().input : last(); }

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
  for (const auto& node : nodes_) count += node.weights.size() * node.shape.area();
  return count;
}

std::vector<float> Graph::flat_weights() const {
  std::vector<float> values;
  for (const auto& node : nodes_) {
    values.insert(values.end(), node.weights.begin(), node.weights.end());
    values.insert(values.end(), node.bias.begin(), node.bias.end());
  }
  return values;
}

void Graph::set_flat_weights(std::span<const float> values) {
  if (values.size() != parameters()) throw InputError{"stored weights do not fit their layers"};
  for (auto& node : nodes_) {
    for (auto* part : {&node.weights, &node.bias}) {
      std::ranges::copy(values.first(part->size()), part->begin());
      values = values.subspan(part->size());
    }
  }
}

std::string Graph::content_hash() const {
  Sha256 hash;
  for (const auto& node : nodes_) {
    hash.add(static_cast<int>(node.op)).add(node.input).add(node.shape.text()).add(node.divisor);
    for (const auto& axis : {node.window.rows, node.window.columns}) {
      hash.add(axis.size).add(axis.stride).add(axis.pad_before).add(axis.pad_after);
    }
    hash.add(node.shift).add(node.dropout).add(node.weights).add(node.bias);
  }
  for (const auto& layer : layers_) hash.add(layer.tensor);
  return hash.hex();
}

}  // namespace dxrun
