#pragma once

#include "base/files.hpp"
#include "model/onnx/document.hpp"

namespace dxrun::onnx {

struct File {
  Document document;
  // What sha256sum prints for the file. With external weights, a hash of that and of their bytes.
  std::string sha256;
};

// Throws an InputError, which leaves it to the caller to name the file.
File read_document(const fs::path& path);
std::string encode_document(const Document& document);

// A name of a document with its bytes as they are in the file.
std::string stored_name(std::string_view name);
// The bytes of a file whose graph also has these tensors, by their stored names, as outputs.
std::string with_outputs(const fs::path& path, const std::vector<std::string>& names);

}  // namespace dxrun::onnx
