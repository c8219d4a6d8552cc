#pragma once

#include <numbers>
#include <span>

#include "base/rng.hpp"

namespace dxrun {

// Noise of deviation 1 that is close to normal: the sum of four uniform numbers. It needs no
// library function, whose last bit would differ between machines.
inline void draw_noise(Rng& rng, std::span<float> values) {
  constexpr float kScale = std::numbers::sqrt3_v<float> * 0x1p-16F;
  for (auto& value : values) {
    const auto bits = rng.next();
    int sum = -2 * 0xffff;
    for (unsigned shift = 0; shift < 64; shift += 16)
      sum += static_cast<int>((bits >> shift) & 0xffffU);
    value = kScale * static_cast<float>(sum);
  }
}

}  // namespace dxrun
