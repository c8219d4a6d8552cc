#pragma once

#include "backend/onednn/layout.hpp"
#include "model/graph.hpp"

namespace dxrun::onednn {

// A graph as steps on arrays. The input is array 0, in the layout that the evaluator is given.
struct Plan {
  std::vector<View> views;  // by tensor
  std::vector<std::unique_ptr<Step>> steps;
  bool uses_winograd = false;
};

// For a graph in which the back end has found no obstacle.
Plan make_plan(const Graph& graph, Arrays& arrays);

}  // namespace dxrun::onednn
