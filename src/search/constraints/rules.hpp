#pragma once

#include <algorithm>
#include <cmath>

#include "input/input_space.hpp"

namespace dxrun {

// Keeps `x` in range and each element to the changes that its rule allows.
inline void obey_rules(const InputSpace& space, std::span<const float> seed, std::span<float> x) {
  for (std::size_t i = 0; i < x.size(); ++i) x[i] = std::isnan(x[i]) ? seed[i] : x[i];
  space.clip(x);
  for (std::size_t i = 0; i < x.size(); ++i) {
    const auto change = space.change(i);
    if (change == Feature::Change::kIncrease) x[i] = std::max(x[i], seed[i]);
    if (change == Feature::Change::kFrozen) x[i] = seed[i];
  }
}

}  // namespace dxrun
