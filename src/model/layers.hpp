#pragma once

#include "config/options.hpp"
#include "model/graph.hpp"

namespace dxrun {

// Builds a graph, with zero weights, from the `layers` list of a model's table. Its head takes
// data units to the declared scale. Every layer but flatten holds neurons, as in DeepXplore.
Graph read_layers(Options& model, const InputSpace& space);

}  // namespace dxrun
