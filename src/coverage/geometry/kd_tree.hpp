#pragma once

#include <array>
#include <span>
#include <vector>

namespace dxrun {

// The squared Euclidean distance where that is at most `bound`, and otherwise something above it.
double squared_distance_within(std::span<const float> a, std::span<const float> b, double bound);

// Exact nearest neighbours among points that arrive one at a time.
class KdTree {
 public:
  struct Nearest {
    double squared_distance = 0;
    std::span<const float> point;  // empty until one is found
  };

  std::size_t size() const { return nodes_.size(); }
  void insert(std::span<const float> added);
  // Improves `best` with any point that is at least as near.
  void search(std::span<const float> query, Nearest& best) const;

 private:
  struct Node {
    std::size_t axis = 0;                   // chosen when the first child arrives
    std::array<std::size_t, 2> children{};  // below and from the node's own value on; 0 for none
  };

  std::span<const float> point(std::size_t node, std::size_t axes) const {
    return std::span{points_}.subspan(node * axes, axes);
  }

  std::vector<Node> nodes_;
  std::vector<float> points_;
};

}  // namespace dxrun
