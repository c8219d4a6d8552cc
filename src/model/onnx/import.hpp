#pragma once

#include "base/files.hpp"
#include "model/graph.hpp"

namespace dxrun {

// What a model's keys say about its ONNX file. An empty one is inferred.
struct OnnxReading {
  std::string layout;       // "nchw" or "nhwc"; stays empty for a table
  std::string output;       // "logits", "probabilities" or "value"
  std::string output_name;  // needed where several outputs hold real numbers
};

// Appends the file's network to a graph that holds its preprocessing, fills in what was inferred,
// and returns the checksum of the model's files. Throws an InputError that names the file.
std::string import_onnx(const fs::path& path, OnnxReading& reading, Graph& graph);

struct OnnxDescription {
  int features = 0;  // of a model that takes a flat row; 0 for one that takes images
  Shape image;       // 0 where the file leaves an extent open
  OnnxReading reading;
  int classes = 0;  // 0 for a regression
  // Without preprocessing. Open sides are taken as 224, and open channels as 3 or else 1.
  Graph graph;
};

// Needs no domain. Throws an InputError that names the file.
OnnxDescription describe_onnx(const fs::path& path);

}  // namespace dxrun
