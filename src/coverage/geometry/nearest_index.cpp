#include "coverage/geometry/nearest_index.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include <Eigen/Core>

#include "base/rng.hpp"

namespace dxrun {
namespace {

constexpr int kDirections = 12;
constexpr float kRounding = std::numeric_limits<float>::epsilon();

// Gram-Schmidt, twice over. A column that adds nothing becomes 0.
void orthonormalise(Eigen::MatrixXd& columns) {
  for (Eigen::Index j = 0; j < columns.cols(); ++j) {
    auto column = columns.col(j);
    const double before = column.norm();
    for (Eigen::Index i = 0; i < 2 * j; ++i)
      column -= column.dot(columns.col(i % j)) * columns.col(i % j);
    const double after = column.norm();
    column *= after > 1e-9 * before ? 1 / after : 0;
  }
}

float squared_distance_between(std::span<const float> a, std::span<const float> b) {
  float sum = 0;
  for (std::size_t axis = 0; axis < a.size(); ++axis)
    sum += (a[axis] - b[axis]) * (a[axis] - b[axis]);
  return sum;
}

}  // namespace

NearestIndex::NearestIndex(std::vector<std::vector<float>> groups, std::size_t axes) : axes_{axes} {
  for (auto& group : groups) {
    share_on_node(groups_.emplace_back(group.begin(), group.end()));
    group = std::vector<float>{};
  }
  find_directions();
  for (std::size_t group = 0; group < groups_.size(); ++group) {
    std::vector<float> rows;
    rows.reserve(size(group) * kDirections);
    for (std::size_t i = 0; i < size(group); ++i)
      error_ = std::max(error_, project(point(group, i), rows));
    projected_.emplace_back(rows, kDirections);
  }
}

// Subspace iteration, on a sample.
void NearestIndex::find_directions() {
  constexpr std::size_t kSample = 512;
  constexpr int kIterations = 4;
  Rng rng;
  Eigen::MatrixXd sample = Eigen::MatrixXd::Zero(axes_, kSample);
  for (auto column : sample.colwise()) {
    const auto group = rng.below(groups());
    if (size(group) > 0) std::ranges::copy(point(group, rng.below(size(group))), column.data());
  }
  sample.colwise() -= sample.rowwise().mean().eval();
  Eigen::MatrixXd columns = sample.leftCols(kDirections);
  for (int iteration = 0; iteration < kIterations; ++iteration) {
    columns = sample * (sample.transpose() * columns);
    orthonormalise(columns);
  }
  for (const auto row : columns.rowwise())
    directions_.insert(directions_.end(), row.begin(), row.end());
}

float NearestIndex::project(std::span<const float> point, std::vector<float>& out) const {
  using Coordinates = Eigen::Array<float, kDirections, 1>;
  Coordinates sums = Coordinates::Zero();
  for (std::size_t axis = 0; axis < axes_; ++axis)
    sums += point[axis] * Coordinates::Map(&directions_[axis * kDirections]);
  const float length = Eigen::VectorXf::Map(point.data(), axes_).norm();
  // What is too large to square gets no bound, and a place that does no harm.
  if (std::isinf(length)) sums.setZero();
  out.insert(out.end(), sums.begin(), sums.end());
  return static_cast<float>(axes_ + 2) * kRounding * std::sqrt(float{kDirections}) * length;
}

void NearestIndex::refine(std::size_t group, std::span<const float> query,
                          std::span<const float> bounds, float error, Nearest& best) const {
  const float slack = 1 + (static_cast<float>(axes_ + 32) * kRounding);
  const auto limit = [&] {
    const float length = (std::sqrt(best.squared_distance) * slack) + error;
    return (length * length) + std::numeric_limits<float>::min();
  };
  bool improved = false;
  // Tries the points whose bound is at most `within`, which follows the limit down.
  const auto try_points = [&](float within) {
    for (std::size_t first = 0; first < size(group); first += PointSet::kBlock) {
      int any = 0;
      for (std::size_t i = 0; i < PointSet::kBlock; ++i) any |= bounds[first + i] <= within ? 1 : 0;
      for (auto i = first; any != 0 && i < std::min(first + PointSet::kBlock, size(group)); ++i) {
        if (bounds[i] > within) continue;
        const float squared = squared_distance_between(point(group, i), query);
        if (squared < best.squared_distance ||
            (improved && squared == best.squared_distance && i < best.point)) {
          best = {i, squared};
          improved = true;
          within = std::min(within, limit());
        }
      }
    }
  };
  const float least = least_of(bounds);
  if (least > limit()) return;
  try_points(least);
  try_points(limit());
}

void NearestIndex::search(std::size_t group, std::span<const std::span<const float>> queries,
                          std::span<Nearest> best) const {
  const auto pitch = projected_[group].padded_size();
  std::vector<float> coordinates;
  std::array<float, PointSet::kQueriesInScan> errors{};
  for (std::size_t first = 0; first < queries.size(); first += errors.size()) {
    const auto count = std::min(errors.size(), queries.size() - first);
    coordinates.clear();
    for (std::size_t i = 0; i < count; ++i) errors[i] = project(queries[first + i], coordinates);
    projected_[group].squared_distances(coordinates, bounds_);
    for (std::size_t i = 0; i < count; ++i) {
      refine(group, queries[first + i], std::span{bounds_}.subspan(i * pitch, pitch),
             errors[i] + error_, best[first + i]);
    }
  }
}

}  // namespace dxrun
