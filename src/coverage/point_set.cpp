#include "coverage/point_set.hpp"

#include <algorithm>
#include <array>
#include <limits>

#include "coverage/packing.hpp"

#if defined(__x86_64__) && defined(__GLIBC__)
#define DXRUN_FOR_EACH_SIMD [[gnu::target_clones("avx512f", "avx2", "default")]]
#else
#define DXRUN_FOR_EACH_SIMD
#endif

namespace dxrun {
namespace {

constexpr std::size_t kBlock = 32;
constexpr float kInfinity = std::numeric_limits<float>::infinity();
using Sums = std::array<float, kBlock>;

// Returns false, with `out` unset, once all of the block's points are past the limit.
DXRUN_FOR_EACH_SIMD
bool scan(const float* block, const float* query, std::size_t axes, float limit, Sums& out) {
  constexpr std::size_t kAxesBetweenChecks = 16;
  Sums sums{};
  for (std::size_t axis = 0; axis < axes;) {
    for (const auto end = std::min(axis + kAxesBetweenChecks, axes); axis < end; ++axis) {
      for (std::size_t i = 0; i < kBlock; ++i) {
        const float offset = block[(axis * kBlock) + i] - query[axis];
        sums[i] += offset * offset;
      }
    }
    int within = 0;
    for (const float sum : sums) within += sum <= limit ? 1 : 0;
    if (within == 0) return false;
  }
  out = sums;
  return true;
}

}  // namespace

// The last block is padded with points at infinity.
PointSet::PointSet(std::span<const float> rows, std::size_t axes)
    : axes_{axes},
      size_{axes == 0 ? 0 : rows.size() / axes},
      blocks_((size_ + kBlock - 1) / kBlock * kBlock * axes, kInfinity) {
  for (std::size_t index = 0; index < size_; ++index) {
    for (std::size_t axis = 0; axis < axes; ++axis) {
      blocks_[(((index / kBlock * axes) + axis) * kBlock) + (index % kBlock)] =
          rows[(index * axes) + axis];
    }
  }
}

PointSet::PointSet(std::string_view& bytes) {
  std::vector<std::size_t> extents;
  take_arrays(bytes, extents, blocks_);
  axes_ = extents.at(0);
  size_ = extents.at(1);
}

void PointSet::save(std::string& bytes) const {
  put_arrays(bytes, std::vector{axes_, size_}, blocks_);
}

std::vector<float> PointSet::point(std::size_t index) const {
  std::vector<float> values(axes_);
  for (std::size_t axis = 0; axis < axes_; ++axis) {
    values[axis] = blocks_[(((index / kBlock * axes_) + axis) * kBlock) + (index % kBlock)];
  }
  return values;
}

std::vector<float> PointSet::squared_distances(std::span<const float> query) const {
  std::vector<float> distances(size_, kInfinity);
  Sums sums;
  for (std::size_t first = 0; first < size_; first += kBlock) {
    if (!scan(&blocks_[first * axes_], query.data(), axes_, kInfinity, sums)) continue;
    std::copy_n(sums.begin(), std::min(kBlock, size_ - first), &distances[first]);
  }
  return distances;
}

PointSet::Nearest PointSet::nearest(std::span<const float> query, float squared_limit) const {
  Nearest best{0, kInfinity};
  Sums sums;
  for (std::size_t first = 0; first < size_; first += kBlock) {
    if (!scan(&blocks_[first * axes_], query.data(), axes_, squared_limit, sums)) continue;
    const auto* least = std::ranges::min_element(sums);
    if (*least < best.squared_distance) best = {first + (least - sums.begin()), *least};
    squared_limit = best.squared_distance;
  }
  return best;
}

}  // namespace dxrun
