#pragma once

#include "config/python_object.hpp"
#include "model/onnx/file.hpp"
#include "model/onnx/runtime/runtime.hpp"

namespace dxrun {

// A model that runs as it is, in python/dxrun/worker/models.py. It describes itself as a document
// without weights, so its inputs and outputs are read as an ONNX file's are.
struct PythonModel {
  struct Tensor {
    std::string name;
    Dims dims;
    int channel_axis = 1;
    std::string origin;      // the name of its values before its activation, if it has one
    bool rectifies = false;  // as that does
  };

  std::shared_ptr<const PythonObject> object;
  std::string reason;  // why it was not exported
  bool has_gradient = false;
  std::vector<std::string> outputs;
  std::vector<std::string> last_layers;  // by output: the layer that gives its scores, if one does
  std::vector<Tensor> layers;

  std::unique_ptr<onnx::Session> open() const;
};

inline bool is_pickle(const fs::path& path) { return path.extension() == ".pkl"; }
// It runs the file's code.
onnx::File read_python_model(const fs::path& path);

// Inputs as python/dxrun/worker/rows.py reads them: floats, or else a table's cells.
struct PackedRows {
  Bytes values;
  Bytes numbers;
  Bytes texts;  // each behind its place among the numbers

  void add(const Cell& cell);
};

}  // namespace dxrun
