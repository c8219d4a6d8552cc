#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "base/node_memory.hpp"

namespace dxrun {

// Points stored side by side, so that a scan vectorises across them. Every result has the same bits
// at any vector width, and whatever else is asked with it.
class PointSet {
 public:
  static constexpr std::size_t kBlock = 32;
  // A scan is bound by memory until it serves about this many queries.
  static constexpr std::size_t kQueriesInScan = 20;

  // `rows` is [point][axis].
  PointSet(std::span<const float> rows, std::size_t axes);

  // Takes from the front of `bytes` what save() appended. All ranks do that, and share the points.
  explicit PointSet(std::string_view& bytes);
  void save(std::string& bytes) const;

  std::size_t size() const { return size_; }
  std::size_t padded_size() const { return (size_ + kBlock - 1) / kBlock * kBlock; }
  float at(std::size_t point, std::size_t axis) const { return blocks_[place(point, axis)]; }
  // From finite queries, as [query][axis], to [query][padded_size()]. Padding is infinitely far.
  void squared_distances(std::span<const float> queries, std::vector<float>& out) const;

 private:
  std::size_t place(std::size_t point, std::size_t axis) const {
    return (((point / kBlock * axes_) + axis) * kBlock) + (point % kBlock);
  }

  std::size_t axes_ = 0;
  std::size_t size_ = 0;
  // [block][axis][point within the block]. No vector straddles two cache lines.
  PagedVector<float> blocks_;
};

// These take one query's padded distances.
float least_of(std::span<const float> distances);
// Replaces each d by exp(-rate (d - least)), or by 0 below exp(-30), and returns their sum.
double weigh_by_kernel(std::span<float> distances, float least, float rate);

}  // namespace dxrun
