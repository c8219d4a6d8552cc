#pragma once

#include "base/files.hpp"
#include "model/graph.hpp"

namespace dxrun {

// Writes a graph that read_layers() made. The file takes [batch, channel, row, column] or
// [batch, feature] divided by the model's unit, and holds the rest of the preprocessing.
void write_onnx(const fs::path& path, const Graph& graph);

// The bytes of such a file for the part between the preprocessing and the answer.
std::string encode_network(const Graph& graph);

}  // namespace dxrun
