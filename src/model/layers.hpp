#pragma once

#include "base/files.hpp"
#include "config/options.hpp"
#include "model/graph.hpp"

namespace dxrun {

// Builds a graph, with zero weights, from a model's table: its preprocessing and its `layers`.
// Every layer but flatten and dropout holds neurons, as in DeepXplore.
Graph read_layers(Options& model, const InputSpace& space);

// In every graph, the input divided by its unit.
inline constexpr TensorId kScaled = 1;

// A graph that holds only a model's preprocessing: unit, resize, crop, channel order, then mean and
// deviation. Steps that change nothing are left out.
Graph read_preprocessing(Options& model, const InputSpace& space);

Precision read_precision(Options& model);

// Keras's HDF5 weight files (Keras 2's save_weights or save), matched to layers by name.
// Reading throws an InputError, also where the file holds weights that the graph has no place for.
void read_keras_weights(const fs::path& path, Graph& graph);
void write_keras_weights(const fs::path& path, const Graph& graph);
// The content of that file.
std::string encode_keras_weights(const Graph& graph);

}  // namespace dxrun
