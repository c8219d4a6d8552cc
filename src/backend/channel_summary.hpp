#pragma once

#include <algorithm>
#include <numeric>

#include "backend/evaluator.hpp"

namespace dxrun {

// For evaluators that hold a channel's values as a plain array, which must not be empty.
inline ChannelSummary summary_of_channel(std::span<const float> values) {
  const auto [low, high] = std::ranges::minmax(values);
  const double sum = std::accumulate(values.begin(), values.end(), 0.0);
  return {static_cast<float>(sum / static_cast<double>(values.size())), low, high};
}

}  // namespace dxrun
