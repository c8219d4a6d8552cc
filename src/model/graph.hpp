#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "model/node.hpp"
#include "model/output.hpp"

namespace dxrun {

class TokenGraphs;

// A tensor whose channels count as neurons.
struct Layer {
  std::string name;
  TensorId tensor = -1;
  TensorId pre_activation = -1;  // the same channels before the ReLU behind them, if there is one
  TensorId origin = -1;          // the convolution, dense layer, sum or pool before any activation

  bool operator==(const Layer&) const = default;
};

// Nodes are in evaluation order; node 0 is the input in data units.
class Graph {
 public:
  explicit Graph(Shape input);

  // Appends a node whose `dims` are set. Throws an InputError where it is too large.
  TensorId add(Node node);
  // Each appends a node that reads the last one. Weights start as zeros. They throw an InputError
  // where the shapes do not fit.
  TensorId divide(float divisor);
  TensorId conv(const std::string& name, int filters, Window window);
  TensorId dense(const std::string& name, int units);
  TensorId relu();
  TensorId max_pool(Window window);
  TensorId flatten();
  TensorId softmax();
  TensorId apply(Unary unary);
  // By channel.
  TensorId affine(std::vector<float> centres, std::vector<float> scales);
  // Keeps these places of an axis, in this order.
  TensorId gather(int axis, Dims indices);
  // Makes the last node's channels neurons.
  void mark_layer(const std::string& name);
  void add_layer(Layer layer) { layers_.push_back(std::move(layer)); }
  // Says that the nodes so far are the preprocessing.
  void end_preprocessing() { preprocessed_ = last(); }
  // Rounds all weights, and from here on the preprocessed input and every result up to the logits.
  void reduce_to(Precision precision);
  // After the weights of such a graph have changed.
  void round_weights();

  const std::vector<Node>& nodes() const { return nodes_; }
  const Node& operator[](TensorId id) const { return nodes_.at(id); }
  Node& operator[](TensorId id) { return nodes_.at(id); }
  TensorId last() const { return static_cast<TensorId>(nodes_.size()) - 1; }
  TensorId preprocessed() const { return preprocessed_; }
  const std::vector<Layer>& layers() const { return layers_; }
  // Convolutions and dense layers.
  std::vector<TensorId> weighted() const;

  // The nodes of a model of text are those for a text of a usual length. This makes the graph that
  // each text is run on. It is null for all other models, and for foreign ones.
  const TokenGraphs* token_graphs() const { return token_graphs_.get(); }
  void set_token_graphs(std::shared_ptr<const TokenGraphs> graphs) {
    token_graphs_ = std::move(graphs);
  }

  void set_output_kind(OutputKind kind) { output_kind_ = kind; }
  OutputSpec output() const { return {output_kind_, nodes_.back().shape.size()}; }
  // What is ascended: the last tensor, or the logits before the softmax of classes, or what a final
  // arctangent makes a value of.
  TensorId scores() const;
  // What oracles judge: the logits of classes or tags, or else the last tensor.
  TensorId answer() const { return ends_in_softmax() ? scores() : last(); }
  // Whether other code than dxrun's computes all between the preprocessing and the scores.
  bool is_foreign() const { return nodes_[scores()].op == Op::kOpaque; }
  // Whether that code gives no neurons and no gradients.
  bool is_opaque() const { return is_foreign() && !nodes_[scores()].as<Opaque>().has_gradient; }
  // The graph of those first nodes alone.
  Graph preprocessing() const;
  bool ends_in_softmax() const {
    return output().has_classes() && nodes_.back().op == Op::kSoftmax;
  }

  std::size_t neurons() const;
  std::size_t parameters() const;
  std::size_t multiply_adds() const;
  std::string content_hash() const;

  // Each weighted node's weights and then its bias, in order.
  std::vector<float> flat_weights() const;
  void set_flat_weights(std::span<const float> values);

 private:
  Node& append(Op op, Shape shape, bool flat);
  // With the last node's shape.
  TensorId append_same(Op op, Node::Attributes attributes = {});
  Shape slide(Window window, int channels) const;

  std::vector<Node> nodes_;
  std::vector<Layer> layers_;
  std::shared_ptr<const TokenGraphs> token_graphs_;
  TensorId preprocessed_ = 0;
  OutputKind output_kind_ = OutputKind::kClasses;
};

namespace onnx {
struct Binding;
}  // namespace onnx

struct Model {
  std::string name;
  std::string sha256;  // of its files; for a model trained here, of its graph and weights
  std::string file;    // its Keras or ONNX file as the domain names it; empty if trained here
  std::string layers;  // their list as inline TOML; empty for an ONNX model
  Graph graph{Shape{}};
  std::string definition = "{}";  // its other keys, such as its preprocessing, as inline TOML
  // Where an ONNX file computes what the graph does, in the same precision.
  std::shared_ptr<const onnx::Binding> binding;
  OutputSigns signs;
  std::string output_key;       // the form in which it is read
  std::string output_evidence;  // for that, in words; empty where the key was given
  float noise = 0;  // by which a simulated precision may move a score; 0 in single precision
};
using Models = std::vector<std::shared_ptr<const Model>>;

// A model of its own that does only that one's preprocessing.
inline std::shared_ptr<const Model> preprocessing_of(const Model& model) {
  return std::make_shared<const Model>(Model{.graph = model.graph.preprocessing()});
}

}  // namespace dxrun
