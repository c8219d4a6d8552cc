#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace dxrun {

// Aghababaeyan et al. 2023: log det(V V^T), where V has a row of features for each input.
class GeometricDiversity {
 public:
  // `features` is [input][feature]. Each feature is scaled to 0..1 over all the inputs.
  GeometricDiversity(std::vector<float> features, std::size_t width);

  // NaN with more inputs than features that vary, and minus infinity where they are dependent.
  double of(std::span<const std::uint32_t> inputs) const;

 private:
  std::vector<float> features_;
  std::size_t width_;
  std::size_t varying_ = 0;
};

}  // namespace dxrun
