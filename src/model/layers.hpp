#pragma once

#include "config/options.hpp"
#include "model/graph.hpp"

namespace dxrun {

// Builds a graph, with zero weights, from a model's table: its preprocessing and its `layers`.
// Every layer but flatten and dropout holds neurons, as in DeepXplore.
Graph read_layers(Options& model, const InputSpace& space);

}  // namespace dxrun
