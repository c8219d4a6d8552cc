#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace dxrun {

struct Shape {
  int channels = 1;
  int height = 1;
  int width = 1;

  std::size_t area() const { return static_cast<std::size_t>(height) * width; }
  std::size_t size() const { return area() * channels; }
  std::string text() const;
  bool operator==(const Shape&) const = default;
};

// What a valid input is. An input is held in data units (grey levels), row by row with its
// channels innermost.
struct InputSpace {
  static constexpr float kLow = 0;
  static constexpr float kHigh = 255;

  Shape shape;
  float unit =
      kHigh;  // data units in 1 of the declared scale, on which steps and distances are given

  // Clips and rounds. Halves go up, so that a uniform shift stays uniform.
  static void make_valid(std::span<const float> input, std::span<float> valid);
};

std::vector<std::uint8_t> to_pixels(std::span<const float> valid);

}  // namespace dxrun
