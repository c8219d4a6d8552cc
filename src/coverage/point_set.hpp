#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

namespace dxrun {

// Points stored side by side, so that a scan vectorises across them. Each distance is summed in one
// order, and has the same bits at any vector width.
class PointSet {
 public:
  struct Nearest {
    std::size_t point = 0;
    float squared_distance = 0;
  };

  // `rows` is [point][axis].
  PointSet(std::span<const float> rows, std::size_t axes);

  // Takes from the front of `bytes` what save() appended.
  explicit PointSet(std::string_view& bytes);
  void save(std::string& bytes) const;

  std::size_t size() const { return size_; }
  std::vector<float> point(std::size_t index) const;
  std::vector<float> squared_distances(std::span<const float> query) const;
  // The first of the nearest, if it is within the limit; otherwise the distance is infinite. A scan
  // gives up on points that are too far already, so it is quickest with the widest axes first.
  Nearest nearest(std::span<const float> query, float squared_limit) const;

 private:
  std::size_t axes_ = 0;
  std::size_t size_ = 0;
  std::vector<float> blocks_;  // [block][axis][point within the block]
};

}  // namespace dxrun
