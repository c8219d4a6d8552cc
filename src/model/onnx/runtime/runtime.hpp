#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "base/table.hpp"
#include "model/onnx/document.hpp"

namespace dxrun::onnx {

struct Argument {
  Type type = Type::kFloat;  // that the values are converted to
  Dims dims;
  std::vector<float> values;
  std::vector<Cell> cells;  // of a table, in place of `values`
};

// What is wanted of one run. Numbers are places among the file's outputs.
struct Request {
  std::size_t output = 0;
  // A list of maps, as from ZipMap, gives the values of the first map in the order of these keys.
  std::span<const std::string> keys;
  std::optional<std::size_t> label;
  std::span<const std::string> tensors;  // further outputs, by name
};

struct Reply {
  std::vector<float> values;
  // The first value of an output of texts or of integers of 32 or 64 bits; empty for any other.
  std::string label;
  // Only those of real numbers and of integers of 8 or 16 bits have values.
  std::vector<Tensor> tensors;
};

// A model in ONNX Runtime, on one thread. What that refuses is thrown as an InputError.
class Session {
 public:
  virtual ~Session() = default;

  // One argument for each input.
  virtual Reply run(std::span<const Argument> arguments, const Request& request) = 0;
};

// What the shared library exports under the name dxrun_onnxruntime_module.
struct Runtime {
  std::string_view (*source_hash)();
  std::string (*version)();
  // From the bytes or, where there are none, from the file. External weights lie beside the file.
  std::unique_ptr<Session> (*open)(const std::string& file, const std::string& bytes);
};

}  // namespace dxrun::onnx
