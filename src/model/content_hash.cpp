#include "base/sha256.hpp"
#include "model/graph.hpp"

namespace dxrun {
namespace {

// Every node is hashed with all of these, whichever its attributes fill. The hash reaches /models
// and the digest, so their order and defaults are part of the result format.
struct HashedAttributes {
  Division division;
  Window window;
  int axis = 1;
  int groups = 1;
  Unary unary;
  Dims indices;
  std::vector<float> scales;
  std::vector<float> centres;
  std::vector<float> values;
};

struct ToHashed {
  using Hashed = HashedAttributes;

  Hashed operator()(std::monostate /*none*/) const { return {}; }
  Hashed operator()(const Affine& a) const {
    return {.axis = a.axis, .scales = a.scales, .centres = a.centres};
  }
  Hashed operator()(const AveragePool& a) const { return {.window = a.window, .scales = a.scales}; }
  Hashed operator()(const Binary& a) const { return {.unary = {a.function}}; }
  Hashed operator()(const Concat& a) const { return {.axis = a.axis}; }
  Hashed operator()(const Constant& a) const { return {.values = a.values}; }
  Hashed operator()(const Convolution& a) const { return {.window = a.window, .groups = a.groups}; }
  Hashed operator()(const Division& a) const { return {.division = a}; }
  Hashed operator()(const Gather& a) const { return {.axis = a.axis, .indices = a.indices}; }
  Hashed operator()(const LayerNorm& a) const {
    return {.axis = a.first_axis, .unary = {Function::kIdentity, a.epsilon}};
  }
  Hashed operator()(const Pad& a) const {
    Hashed hashed{.unary = {Function::kIdentity, a.value}, .indices = a.before};
    hashed.indices.insert(hashed.indices.end(), a.after.begin(), a.after.end());
    return hashed;
  }
  Hashed operator()(const Quantization& a) const {
    auto hashed = (*this)(a.grid);
    hashed.unary = {Function::kClip, a.low, a.high};
    return hashed;
  }
  Hashed operator()(const Reduction& a) const { return {.unary = {a.function}, .indices = a.axes}; }
  Hashed operator()(const Softmax& a) const { return {.axis = a.axis}; }
  Hashed operator()(const Transpose& a) const { return {.indices = a.order}; }
  Hashed operator()(const Unary& a) const { return {.unary = a}; }
  Hashed operator()(const Window& a) const { return {.window = a}; }
};

}  // namespace

std::string Graph::content_hash() const {
  Sha256 hash;
  for (const auto& node : nodes_) {
    const auto own = std::visit(ToHashed{}, node.attributes);
    auto others = node.operands;
    if (!others.empty()) others.erase(others.begin());
    hash.add(static_cast<int>(node.op)).add(node.input()).add(node.shape.text());
    hash.add(own.division.divisor);
    for (const auto& axis : {own.window.rows, own.window.columns}) {
      hash.add(axis.size).add(axis.stride).add(axis.pad_before).add(axis.pad_after);
      hash.add(axis.dilation);
    }
    hash.add(own.division.shift).add(node.dropout).add(node.bias);
    hash.add(node.weights.size()).add_bytes(std::as_bytes(std::span{node.weights}));
    hash.add(others).add(node.dims).add(node.channel_axis).add(own.axis).add(own.groups);
    hash.add(static_cast<int>(own.unary.function)).add(own.unary.alpha).add(own.unary.beta);
    hash.add(own.indices).add(own.scales).add(own.centres).add(own.values);
    hash.add(static_cast<int>(node.precision));
  }
  for (const auto& layer : layers_) hash.add(layer.tensor);
  return hash.hex();
}

}  // namespace dxrun
