// What the integers at the ends of a fully quantised file stand for.
#pragma once

#include <optional>

#include "model/onnx/document.hpp"

namespace dxrun::onnx {

// The integer q stands for (q - zero) * step.
struct IntegerScale {
  Type type = Type::kUint8;
  float step = 1;
  float zero = 0;

  // The range of its integers.
  float lowest() const;
  float highest() const;
  // Whether the steps suit values from 0 to 255, and not pixels that were scaled down.
  bool is_coarse() const { return step >= 0.125F; }
  // Such a file, as of TensorFlow's MobileNets, usually takes an image's bytes as they are.
  bool centres_bytes() const { return type == Type::kUint8 && zero > 0; }
};

// Both give nothing unless the port holds integers of 8 or 16 bits, and the operator next to it
// states one scale for all of them.
std::optional<IntegerScale> input_scale(const Document& document);
std::optional<IntegerScale> output_scale(const Document& document, const std::string& output);

// The scale of an operator's result, where it states one for all values.
std::optional<IntegerScale> result_scale(const Document& document, const Operator& next);
// Whether its result has the scale of its first operand.
bool keeps_scale(const Operator& next);

// Ends the preprocessing of a file that takes integers of this type, so that it gives those.
void append_integer_input(Graph& preprocessing, Type type, std::optional<IntegerScale> scale);

}  // namespace dxrun::onnx
