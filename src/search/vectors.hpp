#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <span>
#include <vector>

#include "input/input_space.hpp"

namespace dxrun {

// Sums in sixteen interleaved parts: a fixed order that the compiler can still vectorise.
template <class Map>
double sum_of(std::span<const float> values, Map map) {
  std::array<float, 16> parts{};
  for (; values.size() >= parts.size(); values = values.subspan(parts.size())) {
    for (std::size_t i = 0; i < parts.size(); ++i) parts[i] += map(values[i]);
  }
  for (std::size_t i = 0; i < values.size(); ++i) parts[i] += map(values[i]);
  return std::accumulate(parts.begin(), parts.end(), 0.0);
}

inline double mean_of(std::span<const float> values) {
  return sum_of(values, [](float value) { return value; }) / static_cast<double>(values.size());
}

// A gap adds nothing.
inline double norm(std::span<const float> values) {
  return std::sqrt(sum_of(values, [](float value) { return value == kGap ? 0 : value * value; }));
}

inline double distance(std::span<const float> a, std::span<const float> b) {
  std::vector<float> offset(a.size());
  std::ranges::transform(a, b, offset.begin(), std::minus{});
  return norm(offset);
}

// From the declared scale to each feature's own.
inline void to_feature_units(std::span<float> direction, const InputSpace& space) {
  for (std::size_t i = 0; i < direction.size(); ++i) direction[i] *= space.scale(i);
}

// Takes a gradient per data unit to the declared scale, and there to a root mean square of about
// 1. The 1e-5 is the DeepXplore authors'.
inline void normalise(std::span<float> gradient, const InputSpace& space, double floor = 1e-5) {
  const float unit = space.unit;
  to_feature_units(gradient, space);
  const double squares =
      sum_of(gradient, [=](float value) { return (value * unit) * (value * unit); });
  const double rms = std::sqrt(squares / static_cast<double>(gradient.size()));
  const auto factor = static_cast<float>(unit / (rms + floor));
  for (auto& value : gradient) value *= factor;
  to_feature_units(gradient, space);
}

// Takes a gradient per data unit to the step that it is on the declared scale, over `unit`.
inline void to_declared_step(std::span<float> gradient, const InputSpace& space) {
  for (auto& value : gradient) value *= space.unit;
  to_feature_units(gradient, space);  // once for the gradient, and once for the step
  to_feature_units(gradient, space);
}

// 0 for NaN.
inline float sign_of(float value) {
  return value > 0 || value < 0 ? std::copysign(1.0F, value) : 0;
}

// The direction in which each element moves by 1 on the declared scale.
inline void take_signs(std::span<float> gradient, const InputSpace& space) {
  for (auto& value : gradient) value = sign_of(value);
  to_feature_units(gradient, space);
}

}  // namespace dxrun
