#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "input/input_space.hpp"

namespace dxrun::lanes {

// Between separate inputs, whose channels are innermost, and the lanes of one array. An input that
// is empty or missing stands for zeros.
class Transposer {
 public:
  Transposer(Shape shape, std::size_t lanes);

  void into_lanes(std::span<const std::span<const float>> inputs, float* array) const;
  void out_of_lanes(const float* array, std::span<const std::span<float>> inputs);

 private:
  std::size_t lanes_;
  std::vector<std::uint32_t> places_;  // of an input's elements in the first lane
  std::vector<float> zeros_;
  std::vector<float> discarded_;
};

}  // namespace dxrun::lanes
