#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "input/units.hpp"

namespace dxrun {

// The inputs that differ from a seed by at most `epsilon`, on the declared scale, in each element.
class Box {
 public:
  Box(const InputSpace& space, double epsilon) : features_{space.features} {
    for (std::size_t i = 0; i < space.shape.size(); ++i)
      radii_.push_back(in_data_units(space, i, epsilon));
    if (!radii_.empty() && std::ranges::count(radii_, radii_[0]) == std::ssize(radii_))
      radii_ = std::vector{radii_[0]};
  }

  void clamp(std::span<const float> seed, std::span<float> x) const {
    const bool shared = radii_.size() == 1;
    for (std::size_t i = 0; i < x.size(); ++i) {
      const float radius = radii_[shared ? 0 : i];
      x[i] = std::clamp(x[i], seed[i] - radius, seed[i] + radius);
    }
    // The nearest code may lie outside the box.
    for (std::size_t i = 0; features_ && i < x.size(); ++i) {
      const float radius = radii_[shared ? 0 : i];
      if ((*features_)[i].is_category())
        x[i] = (*features_)[i].clamp_to_levels(x[i], seed[i] - radius, seed[i] + radius);
    }
  }

  bool allows_change() const { return std::ranges::max(radii_) > 0; }

 private:
  std::shared_ptr<const std::vector<Feature>> features_;
  std::vector<float> radii_;  // in data units: one for each element, or one that all share
};

}  // namespace dxrun
