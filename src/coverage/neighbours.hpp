#pragma once

#include "coverage/geometry/point_set.hpp"
#include "coverage/profile.hpp"

namespace dxrun {

// What the profiled inputs that lie nearest to an input say of its class. It needs no labels.
class ProfileNeighbours {
 public:
  // It takes an even sample of the profile. `neurons` must be among those traced.
  ProfileNeighbours(const Profile& profile, std::span<const std::size_t> neurons);

  // The share of a trace's ten nearest that the model puts into another class than `predicted`.
  double dissent(std::span<const float> trace, std::size_t predicted) const;
  // The mean of that for the profiled inputs themselves, each without itself.
  double usual_dissent() const { return usual_dissent_; }
  // The median distance from one of them to the nearest other.
  double spacing() const { return spacing_; }

 private:
  using Neighbour = std::pair<float, std::size_t>;  // a squared distance, and a class

  std::vector<Neighbour> nearest(std::span<const float> trace, std::size_t count) const;

  std::vector<std::size_t> classes_;  // by point
  PointSet points_{{}, 1};
  double usual_dissent_ = 1;
  double spacing_ = 0;
};

}  // namespace dxrun
