#pragma once

#include <limits>

#include "coverage/geometry/point_set.hpp"

namespace dxrun {

// Exact nearest neighbours among groups of fixed points. A distance along a few principal
// directions is never more than the whole, and rules out nearly all points. So the directions
// decide the time, and never the answer.
class NearestIndex {
 public:
  struct Nearest {
    std::size_t point = 0;
    float squared_distance = std::numeric_limits<float>::infinity();
  };

  // Each group is [point][axis].
  NearestIndex(std::vector<std::vector<float>> groups, std::size_t axes);

  std::size_t groups() const { return groups_.size(); }
  std::size_t size(std::size_t group) const { return groups_[group].size() / axes_; }
  std::span<const float> point(std::size_t group, std::size_t index) const {
    return std::span{groups_[group]}.subspan(index * axes_, axes_);
  }
  // Improves each query's `best` with the first of the group's nearest, if that is nearer.
  void search(std::size_t group, std::span<const std::span<const float>> queries,
              std::span<Nearest> best) const;

 private:
  void find_directions();
  // Appends the coordinates along the directions, and returns a bound on their rounding error.
  float project(std::span<const float> point, std::vector<float>& out) const;
  void refine(std::size_t group, std::span<const float> query, std::span<const float> bounds,
              float error, Nearest& best) const;

  std::vector<PagedVector<float>> groups_;
  std::size_t axes_;
  std::vector<float> directions_;  // [axis][direction]; orthogonal, and of length 1 or 0
  std::vector<PointSet> projected_;
  float error_ = 0;  // the largest of the points'
  mutable std::vector<float> bounds_;
};

}  // namespace dxrun
