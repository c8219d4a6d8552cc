#include "coverage/geometry/kd_tree.hpp"

#include <cmath>

namespace dxrun {

void KdTree::insert(std::span<const float> added) {
  for (std::size_t at = 0; !nodes_.empty();) {
    auto& node = nodes_[at];
    const auto own = point(at, added.size());
    // The axis on which the two differ most, so that dead neurons never split.
    for (std::size_t axis = 0; node.children == Node{}.children && axis < own.size(); ++axis) {
      if (std::abs(added[axis] - own[axis]) > std::abs(added[node.axis] - own[node.axis]))
        node.axis = axis;
    }
    auto& child = node.children[added[node.axis] < own[node.axis] ? 0 : 1];
    at = child;
    if (child != 0) continue;
    child = nodes_.size();
    break;
  }
  nodes_.emplace_back();
  points_.insert(points_.end(), added.begin(), added.end());
}

void KdTree::search(std::span<const float> query, Nearest& best) const {
  std::vector<std::pair<std::size_t, double>> waiting;  // a subtree, and the least that it can give
  if (!nodes_.empty()) waiting.emplace_back(0, 0);
  while (!waiting.empty()) {
    const auto [at, bound] = waiting.back();
    waiting.pop_back();
    if (bound > best.squared_distance) continue;
    const auto own = point(at, query.size());
    double squared = 0;
    for (std::size_t axis = 0; axis < own.size(); ++axis) {
      const double offset = double{query[axis]} - own[axis];
      squared += offset * offset;
    }
    if (squared <= best.squared_distance) best = {squared, own};
    const auto& [axis, children] = nodes_[at];
    const double offset = double{query[axis]} - own[axis];
    const std::size_t near = offset < 0 ? 0 : 1;
    if (children[1 - near] != 0)
      waiting.emplace_back(children[1 - near], std::max(bound, offset * offset));
    if (children[near] != 0) waiting.emplace_back(children[near], bound);
  }
}

}  // namespace dxrun
