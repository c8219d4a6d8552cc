#pragma once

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

// A model in ONNX Runtime, on one thread. What that refuses is thrown as an InputError.
class Session {
 public:
  virtual ~Session() = default;

  // One argument for each input. A list of maps, as from ZipMap, gives the values of the first
  // map, in the order of `keys`.
  virtual std::vector<float> run(std::span<const Argument> arguments, std::size_t output,
                                 const std::vector<std::string>& keys) = 0;
  // The first value of an output of texts or of integers of 32 or 64 bits; empty for any other.
  virtual std::string label(std::span<const Argument> arguments, std::size_t output) = 0;
};

// What the shared library exports under the name dxrun_onnxruntime_module.
struct Runtime {
  std::string_view (*source_hash)();
  std::string (*version)();
  // From the file or, where its name is empty, from the bytes.
  std::unique_ptr<Session> (*open)(const std::string& file, const std::string& bytes);
};

}  // namespace dxrun::onnx
