#pragma once

#include "model/onnx/document.hpp"

// Shapes and constants.
namespace dxrun::onnx {

std::string text_of(const Dims& dims);
Dims strides_of(const Dims& dims);
// values[order[0]], values[order[1]], ...
Dims permuted(const Dims& values, const Dims& order);
// Throws an InputError past the limits on axes and values.
void check_size(const Dims& dims);
Dims broadcast_dims(Dims a, Dims b);
// first, first + 1, ...
Dims counting(std::int64_t count, std::int64_t first = 0);

// An initializer, or what a Constant gives; null for any other name.
const Tensor* stored_tensor(const Document& document, const std::string& name);
Tensor integer_list(Dims values);
Tensor float_tensor(Dims dims, std::vector<float> values);
Tensor scalar(double value);
// Integers past 2^62 are clipped.
std::int64_t to_integer(double value);
Dims integers_of(const Tensor& tensor);
std::vector<float> floats_of(const Tensor& tensor);

}  // namespace dxrun::onnx
