#pragma once

#include "model/onnx/document.hpp"

namespace dxrun::onnx {

// The names that a file's metadata gives its classes, in the order of its scores. They are a list
// or a table by index, as Python or JSON writes those. Empty where there is no such entry.
std::vector<std::string> names_in_metadata(const Document& document);

}  // namespace dxrun::onnx
