#pragma once

#include <functional>
#include <string_view>

#include "model/onnx/document.hpp"

namespace dxrun::onnx {

// Gives the bytes of a tensor that is stored in another file.
using ExternalReader = std::function<std::string(const std::string& location, std::uint64_t offset,
                                                 std::uint64_t length)>;

// What the shared library exports under the name dxrun_onnx_module.
struct Codec {
  std::string_view (*source_hash)();
  // Throws an InputError.
  Document (*decode)(std::string bytes, const ExternalReader& external);
  std::string (*encode)(const Document& document);
  // The bytes that, behind those of a file, make these tensors outputs of its graph.
  std::string (*encode_outputs)(const std::vector<std::string>& names);
};

}  // namespace dxrun::onnx
