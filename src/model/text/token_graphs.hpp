#pragma once

#include "model/onnx/import.hpp"
#include "model/text/embedding.hpp"

namespace dxrun {

// A graph has fixed shapes, and texts differ in length. So the file is imported once for each
// length that occurs, and those graphs share the weights of the model's own. No text is padded,
// unless the file fixes its length.
class TokenGraphs {
 public:
  // What the graph for a text depends on: the values of the file's inputs, with all ids alike but
  // the special ones, and how many of the tokens are no padding.
  using Layout = std::pair<std::vector<Dims>, std::size_t>;

  // Appends the model to a graph that has only its input, and sets ports.max_tokens where that is
  // 0. Throws an InputError, or Unsupported.
  static void append(const onnx::Document& document, TextPorts& ports, OnnxReading& reading,
                     Graph& graph);

  const TextPorts& ports() const { return ports_; }
  std::int64_t width() const { return width_; }
  Layout layout_of(const Tokens& tokens) const;

  struct Instance {
    Graph graph;                // its input is the embeddings, end to end
    std::vector<TensorId> ids;  // of each of the model's tensors in it; -1 for those that it lacks
  };
  // It refers to `model`, which may have other weights than the file.
  Instance instance(const Graph& model, const Layout& layout) const;

 private:
  TokenGraphs(const onnx::Document& document, TextPorts ports, OnnxReading reading);
  Layout plain_layout(std::int64_t tokens) const;
  // Returns the signs of its output.
  OutputSigns lower(onnx::Document document, const Layout& layout, Graph& graph) const;
  Graph without_weights(const Layout& layout) const;

  TextPorts ports_;
  OnnxReading reading_;
  std::vector<onnx::Port> inputs_;  // of the file
  EmbeddedModel model_;
  std::int64_t width_ = 0;  // of an embedding
  std::string folded_;      // a hash of what was folded into the weights
};

// A token's row of the model's table.
std::span<const float> embedding_of(const Graph& model, std::int64_t id);

// The most tokens that a model takes, up to a limit. `attempt` throws an InputError for too many.
std::int64_t most_tokens(const std::function<void(std::int64_t)>& attempt);

}  // namespace dxrun
