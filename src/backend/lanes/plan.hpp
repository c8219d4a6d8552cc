#pragma once

#include <string>
#include <vector>

#include "model/graph.hpp"

// What follows from a graph alone: whether it runs here, and which nodes are computed together.
namespace dxrun::lanes {

// Why this back end does not suit a graph; empty if it does.
std::string obstacle(const Graph& graph);

// Whether each node reads the one before it, and a vector's worth of all tensors fits the caches.
// Its convolutions are then direct: as fast at that size, and equal patches give equal outputs.
bool is_small_chain(const Graph& graph);

// How a node is computed.
struct NodePlan {
  enum class Kind : std::uint8_t {
    kAlone,
    kAlias,   // it shares the values of `home`. A ReLU before a pool does, and readers rectify them
    kFused,   // with the node `with`
    kHalved,  // a max-pool of 2x2, with the ReLU and the direct convolution before it
    kTiled    // the tiled convolution `conv`, its sum with `addend` if any, and their ReLU if any
  };

  Kind kind = Kind::kAlone;
  TensorId home = 0;
  TensorId with = 0;  // the node at which it is computed
  TensorId conv = -1;
  TensorId sum = -1;
  TensorId addend = -1;
  std::vector<TensorId> readers;
  std::vector<TensorId> last_uses;  // the tensors that no later node reads
};

std::vector<NodePlan> plan_nodes(const Graph& graph);

}  // namespace dxrun::lanes
