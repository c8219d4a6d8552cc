#include "data/input_space.hpp"

#include <fmt/format.h>

namespace dxrun {

std::string Shape::text() const {
  return area() == 1 ? std::to_string(channels) : fmt::format("{}x{}x{}", height, width, channels);
}

void InputSpace::make_valid(std::span<const float> input, std::span<float> valid) {
  for (std::size_t i = 0; i < input.size(); ++i) {
    const float above = input[i] > kLow ? input[i] : kLow;  // also takes NaN to kLow
    const float within = above < kHigh ? above : kHigh;
    valid[i] =
        static_cast<float>(static_cast<int>(within + 0.5F));  // NOLINT(*-incorrect-roundings)
  }
}

std::vector<std::uint8_t> to_pixels(std::span<const float> valid) {
  return {valid.begin(), valid.end()};
}

}  // namespace dxrun
