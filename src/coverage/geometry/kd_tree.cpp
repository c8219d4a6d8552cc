#include "coverage/geometry/kd_tree.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace dxrun {

// It sums in interleaved parts, a fixed order that the compiler can still vectorise.
double squared_distance_within(std::span<const float> a, std::span<const float> b, double bound) {
  std::array<double, 8> parts{};
  const auto add = [&](std::size_t part, std::size_t axis) {
    const double offset = double{a[axis]} - b[axis];
    parts[part] += offset * offset;
  };
  const auto sum = [&] { return std::accumulate(parts.begin(), parts.end(), 0.0); };
  constexpr std::size_t kAxesBetweenLooks = 32;
  std::size_t axis = 0;
  while (axis + parts.size() <= a.size()) {
    for (std::size_t part = 0; part < parts.size(); ++part) add(part, axis + part);
    axis += parts.size();
    if (axis % kAxesBetweenLooks == 0 && sum() > bound) return sum();
  }
  for (; axis < a.size(); ++axis) add(axis % parts.size(), axis);
  return sum();
}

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
  // Each entry is a subtree, and the least that it can give.
  std::vector<std::pair<std::size_t, double>> waiting;
  if (!nodes_.empty()) waiting.emplace_back(0, 0);
  while (!waiting.empty()) {
    const auto [at, bound] = waiting.back();
    waiting.pop_back();
    if (bound > best.squared_distance) continue;
    const auto own = point(at, query.size());
    const double squared = squared_distance_within(query, own, best.squared_distance);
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
