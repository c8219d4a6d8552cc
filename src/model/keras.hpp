#pragma once

#include "base/files.hpp"
#include "model/graph.hpp"

namespace dxrun {

// Keras's HDF5 weight files (Keras 2's save_weights or save), matched to layers by name.
// Reading throws an InputError, also where the file holds weights that the graph has no place for.
void read_keras_weights(const fs::path& path, Graph& graph);
void write_keras_weights(const fs::path& path, const Graph& graph);
// The content of that file.
std::string encode_keras_weights(const Graph& graph);

}  // namespace dxrun
