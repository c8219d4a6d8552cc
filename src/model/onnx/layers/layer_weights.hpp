// A layer's stored numbers, as real numbers, whichever way its file stores them.
#pragma once

#include "model/onnx/layers/file_layers.hpp"

namespace dxrun::onnx {

// The weights of a convolution or a dense layer, output by output, with the factors of its batch
// norm folded in. Empty where it has none that can be read.
std::vector<float> weights_of(const Document& document, const FileLayer& layer);

struct LayerConstant {
  std::string name;
  std::vector<float> values;
};

// The other stored operands of its operators, such as a bias, in order. Empty where those compute
// in integers.
std::vector<LayerConstant> constants_of(const Document& document, const FileLayer& layer);

// Whether the weights of a convolution or a dense layer are stored as integers.
bool has_integer_weights(const Document& document, const FileLayer& layer);

}  // namespace dxrun::onnx
