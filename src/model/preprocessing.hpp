#pragma once

#include "config/options.hpp"
#include "model/graph.hpp"

namespace dxrun {

// In every graph, the input divided by its unit.
inline constexpr TensorId kScaled = 1;

// A graph that holds only a model's preprocessing: unit, resize, crop, channel order, then mean and
// deviation. Steps that change nothing are left out.
Graph read_preprocessing(Options& model, const InputSpace& space);

Precision read_precision(Options& model);

}  // namespace dxrun
