// Splits a file into layers in a way that quantising, folding and casting it do not change.
#pragma once

#include "model/onnx/declared/integer_scales.hpp"

namespace dxrun::onnx {

// An input or an operator, with what converters fold into it or put behind it: a batch norm,
// arithmetic with constants, a ReLU or a clip, and changes of type.
struct FileLayer {
  static constexpr std::string_view kInput = "input";

  std::string kind;    // kInput, or the type that its first operator had before it was quantised
  std::string name;    // of that operator, as the quantiser knew it; empty if it has none
  std::string tensor;  // that it ends in
  std::vector<Operator> operators;  // without the changes of type
  std::set<std::string> aliases;    // the names of its tensors, without a quantiser's suffixes
  std::vector<std::size_t> inputs;  // the layers that it reads
  int depth = 0;                    // the most layers with weights on a path to it, itself included
  bool is_quantised = false;
  std::optional<IntegerScale> scale;    // of `tensor`, if that holds integers
  std::vector<IntegerScale> roundings;  // that its result goes through, in order

  bool has_weights() const { return kind == "Conv" || kind == "MatMul"; }
};

// The layers that an output depends on, each after those that it reads. An operator with subgraphs
// is one layer.
std::vector<FileLayer> layers_of(const Document& document, const std::string& output);

// The type of the float operator that one stands for, such as Conv for QLinearConv.
std::string float_type(const Operator& next);
// A tensor's name without the suffixes that ONNX Runtime's quantiser adds.
std::string float_name(std::string name);

}  // namespace dxrun::onnx
