// Highway compiles this file once for each instruction set, by including it again.
#include "coverage/geometry/point_set.hpp"

#include <algorithm>
#include <limits>
#include <numbers>
#include <numeric>

#include "base/vector_targets.hpp"
#include "coverage/packing.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "coverage/geometry/point_set.cpp"
// clang-format off
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "base/vector-inl.hpp"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace dxrun::HWY_NAMESPACE {
namespace {

constexpr std::ptrdiff_t kBlock = PointSet::kBlock;
constexpr int kVectorsInBlock = kBlock / kLanes;

struct Scan {
  std::ptrdiff_t axes;
  std::ptrdiff_t pitch;  // from one query's distances to the next's
  const float* block;
  const float* queries;
  float* out;
};

template <int kQueries, int kVectors>
HWY_INLINE void scan_block(const Scan scan) {
  for (std::ptrdiff_t first = 0; first < kBlock; first += kVectors * kLanes) {
    Vector sums[kQueries][kVectors];
    DXRUN_UNROLL for (auto& of_query : sums) {
      DXRUN_UNROLL for (auto& sum : of_query) sum = broadcast(0);
    }
    for (std::ptrdiff_t axis = 0; axis < scan.axes; ++axis) {
      DXRUN_UNROLL for (int q = 0; q < kQueries; ++q) {
        DXRUN_UNROLL for (int v = 0; v < kVectors; ++v) {
          const auto offset = hn::Sub(load(scan.block + (axis * kBlock) + first, v),
                                      broadcast(scan.queries[(q * scan.axes) + axis]));
          sums[q][v] = fused(offset, offset, sums[q][v]);
        }
      }
    }
    DXRUN_UNROLL for (int q = 0; q < kQueries; ++q) {
      DXRUN_UNROLL for (int v = 0; v < kVectors; ++v)
          hn::StoreU(sums[q][v], Tag{}, scan.out + (q * scan.pitch) + first + (v * kLanes));
    }
  }
}

void scan_points(std::ptrdiff_t axes, std::ptrdiff_t pitch, const float* blocks,
                 std::span<const float> queries, float* out) {
  constexpr int kTogether = 5;
  const auto count = std::ssize(queries) / axes;
  for (std::ptrdiff_t first = 0; first < pitch; first += kBlock) {
    for (std::ptrdiff_t q = 0; q < count;) {
      const Scan part{axes, pitch, blocks + (first * axes), queries.data() + (q * axes),
                      out + (q * pitch) + first};
      if (q + kTogether <= count) {
        scan_block<kTogether, 2>(part);
        q += kTogether;
      } else {
        scan_block<1, kVectorsInBlock>(part);
        ++q;
      }
    }
  }
}

float least(std::span<const float> distances) {
  auto best = broadcast(std::numeric_limits<float>::infinity());
  for (std::size_t i = 0; i < distances.size(); i += 2 * kLanes) {
    best = hn::Min(
        best, hn::Min(hn::LoadU(Tag{}, &distances[i]), hn::LoadU(Tag{}, &distances[i + kLanes])));
  }
  return hn::ReduceMin(Tag{}, best);
}

// 2^x for x from -126 to 0, within 2e-7. Highway's own rounds differently on each instruction set.
HWY_INLINE Vector power_of_two(Vector x) {
  // Taylor's series: ln(2)^k / k!, from k = 6 down.
  constexpr float kTerms[] = {1.5403530e-4F,
                              1.3333558e-3F,
                              9.6181291e-3F,
                              5.5504109e-2F,
                              2.4022651e-1F,
                              std::numbers::ln2_v<float>,
                              1};
  // The sum's last bits are then the nearest integer to x, with the bias of an exponent.
  const auto rounder = broadcast(0x1.8p23F + 127);
  const auto shifted = hn::Add(x, rounder);
  const auto rest = hn::Sub(x, hn::Sub(shifted, rounder));
  auto sum = broadcast(kTerms[0]);
  DXRUN_UNROLL for (int k = 1; k < 7; ++k) sum = fused(sum, rest, broadcast(kTerms[k]));
  const auto whole = hn::ShiftLeft<23>(hn::BitCast(hn::RebindToUnsigned<Tag>{}, shifted));
  return hn::Mul(sum, hn::BitCast(Tag{}, whole));
}

double weigh(std::span<float> distances, float nearest, float rate) {
  const auto floor = broadcast(-30 * std::numbers::log2e_v<float>);
  const auto factor = broadcast(rate * std::numbers::log2e_v<float>);
  HWY_ALIGN float sums[kBlock] = {};
  for (std::size_t first = 0; first < distances.size(); first += kBlock) {
    DXRUN_UNROLL for (int v = 0; v < kVectorsInBlock; ++v) {
      float* place = &distances[first + (v * kLanes)];
      const auto x = hn::Mul(factor, hn::Sub(broadcast(nearest), hn::LoadU(Tag{}, place)));
      const auto weight = hn::IfThenElseZero(hn::Ge(x, floor), power_of_two(hn::Max(x, floor)));
      hn::StoreU(weight, Tag{}, place);
      store(hn::Add(load(sums, v), weight), sums, v);
    }
  }
  return std::accumulate(std::begin(sums), std::end(sums), 0.0);
}

}  // namespace
}  // namespace dxrun::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace dxrun {

HWY_EXPORT(scan_points);
HWY_EXPORT(least);
HWY_EXPORT(weigh);

PointSet::PointSet(std::span<const float> rows, std::size_t axes)
    : axes_{axes},
      size_{axes == 0 ? 0 : rows.size() / axes},
      blocks_(padded_size() * axes, std::numeric_limits<float>::infinity()) {
  for (std::size_t point = 0; point < size_; ++point) {
    for (std::size_t axis = 0; axis < axes; ++axis)
      blocks_[place(point, axis)] = rows[(point * axes) + axis];
  }
}

PointSet::PointSet(std::string_view& bytes) {
  std::vector<std::size_t> extents;
  take_arrays(bytes, extents, blocks_);
  share_on_node(blocks_);
  axes_ = extents.at(0);
  size_ = extents.at(1);
}

void PointSet::save(std::string& bytes) const {
  put_arrays(bytes, std::vector{axes_, size_}, blocks_);
}

void PointSet::squared_distances(std::span<const float> queries, std::vector<float>& out) const {
  // Never shrunk, since growing it again would fill it.
  out.resize(std::max(out.size(), queries.size() / axes_ * padded_size()));
  HWY_DYNAMIC_DISPATCH(scan_points)(axes_, padded_size(), blocks_.data(), queries, out.data());
}

float least_of(std::span<const float> distances) { return HWY_DYNAMIC_DISPATCH(least)(distances); }

double weigh_by_kernel(std::span<float> distances, float least, float rate) {
  return HWY_DYNAMIC_DISPATCH(weigh)(distances, least, rate);
}

}  // namespace dxrun
#endif
