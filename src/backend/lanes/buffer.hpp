#pragma once

#include <cstddef>
#include <vector>

namespace dxrun::lanes {

// Zeroed floats, aligned for the widest vector.
class Buffer {
 public:
  explicit Buffer(std::size_t floats = 0) : lines_((floats + kLine - 1) / kLine) {}
  float* data() { return reinterpret_cast<float*>(lines_.data()); }
  const float* data() const { return reinterpret_cast<const float*>(lines_.data()); }

 private:
  static constexpr std::size_t kLine = 16;
  struct alignas(kLine * sizeof(float)) Line {
    float values[kLine];
  };
  std::vector<Line> lines_;
};

}  // namespace dxrun::lanes
