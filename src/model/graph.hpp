#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "data/input_space.hpp"

namespace dxrun {

enum class Op : std::uint8_t {
  kInput,
  kDivide,
  kConv,
  kDense,
  kRelu,
  kMaxPool,
  kFlatten,
  kSoftmax
};

// One axis of a convolution's or a pool's window.
struct Axis {
  int size = 1;
  int stride = 1;
  int pad_before = 0;
  int pad_after = 0;

  int output(int input) const;
};

struct Window {
  Axis rows;
  Axis columns;
};

// A node and the tensor that it makes share an index. Tensors are ordered channel, row, column,
// and hold one input's values: batching is the back end's business.
using TensorId = int;

struct Node {
  Op op = Op::kInput;
  TensorId input = -1;
  std::string name;
  Shape shape;
  Window window;
  float divisor = 1;
  float shift = 0;             // added after the division
  float dropout = 0;           // the share of its values that training zeroes
  std::vector<float> weights;  // [out][in][row][column]; a dense layer's window is 1x1
  std::vector<float> bias;
};

// A tensor whose channels count as neurons.
struct Layer {
  std::string name;
  TensorId tensor = -1;
  TensorId pre_activation = -1;  // the same channels before the ReLU behind them, if there is one
};

// Nodes are in evaluation order; node 0 is the input in data units.
class Graph {
 public:
  explicit Graph(Shape input);

  // Each appends a node that reads the last one. Weights start as zeros. They throw an InputError
  // where the shapes do not fit.
  TensorId divide(float divisor);
  TensorId conv(const std::string& name, int filters, Window window);
  TensorId dense(const std::string& name, int units);
  TensorId relu();
  TensorId max_pool(Window window);
  TensorId flatten();
  TensorId softmax();
  // Makes the last node's channels neurons.
  void mark_layer(const std::string& name);

  const std::vector<Node>& nodes() const { return nodes_; }
  const Node& operator[](TensorId id) const { return nodes_.at(id); }
  Node& operator[](TensorId id) { return nodes_.at(id); }
  TensorId last() const { return static_cast<TensorId>(nodes_.size()) - 1; }
  const std::vector<Layer>& layers() const { return layers_; }
  // The nodes that have weights.
  std::vector<TensorId> weighted() const;

  // The logits: the last tensor, or the one before a final softmax.
  TensorId scores() const;
  bool ends_in_softmax() const { return nodes_.back().op == Op::kSoftmax; }

  std::size_t neurons() const;
  std::size_t parameters() const;
  std::size_t multiply_adds() const;
  std::string content_hash() const;

  // Each weighted node's weights and then its bias, in order.
  std::vector<float> flat_weights() const;
  void set_flat_weights(std::span<const float> values);

 private:
  Node& append(Op op, Shape shape);
  Shape slide(Window window, int channels) const;

  std::vector<Node> nodes_;
  std::vector<Layer> layers_;
};

struct Model {
  std::string name;
  std::string sha256;  // of the weight file; for a model trained here, of its graph and weights
  std::string file;    // the weight file as the domain names it; empty for a model trained here
  std::string layers;  // their list as inline TOML
  Graph graph;
};
using Models = std::vector<std::shared_ptr<const Model>>;

}  // namespace dxrun
