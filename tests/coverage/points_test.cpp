#include <algorithm>
#include <cmath>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators_range.hpp>

#include "base/rng.hpp"
#include "coverage/geometry/nearest_index.hpp"

namespace dxrun {
namespace {

// Whole numbers, of which few give many ties.
std::vector<float> random_points(std::size_t values, std::uint64_t levels, Rng& rng,
                                 float scale = 1, float offset = 0) {
  std::vector<float> points(values);
  for (auto& value : points) value = offset + (scale * static_cast<float>(rng.below(levels)));
  return points;
}

}  // namespace

TEST_CASE("a scan gives the bits of a plain loop, for any number of queries") {
  Rng rng{static_cast<std::uint64_t>(GENERATE(range(0, 20)))};
  const auto axes = 1 + rng.below(40);
  const auto count = 1 + rng.below(100);
  const auto asked = 1 + rng.below(13);
  const auto rows = random_points(count * axes, 1000, rng, 0.0037F);
  const auto queries = random_points(asked * axes, 1000, rng, 0.0037F);
  const PointSet points{rows, axes};
  std::vector<float> distances;
  points.squared_distances(queries, distances);
  for (std::size_t query = 0; query < asked; ++query) {
    std::vector<float> expected(points.padded_size(), INFINITY);
    std::fill_n(expected.begin(), count, 0.0F);
    for (std::size_t i = 0; i < rows.size(); ++i) {
      const float offset = rows[i] - queries[(query * axes) + (i % axes)];
      expected[i / axes] = std::fma(offset, offset, expected[i / axes]);
    }
    const auto own = std::span{distances}.subspan(query * expected.size(), expected.size());
    REQUIRE(std::ranges::equal(own, expected));
    const float least = least_of(own);
    REQUIRE(least == std::ranges::min(expected));

    const double total = weigh_by_kernel(own, least, 0.6F);
    double sum = 0;
    double worst = 0;
    for (std::size_t i = 0; i < own.size(); ++i) {
      const double weight = std::exp(0.6 * (least - expected[i]));
      worst = std::max(worst, std::abs(own[i] - weight) / (weight + 1e-7));
      sum += weight;
    }
    CHECK(worst < 5e-6);
    CHECK(std::abs(total - sum) < 1e-6 * sum);
  }
}

TEST_CASE("the index finds the first of the nearest, at any scale") {
  const int seed = GENERATE(range(0, 48));
  CAPTURE(seed);
  Rng rng{static_cast<std::uint64_t>(seed)};
  const auto axes = 1 + rng.below(30);
  const std::uint64_t levels = std::array{1, 2, 1000}[seed % 3];
  const float scale = std::array{1.0F, 0.013F, 1e-22F, 1e17F}[seed % 4];
  const float offset = seed < 24 ? 0 : 1e5F * scale;
  const std::vector groups{random_points(150 * axes, levels, rng, scale, offset),
                           std::vector<float>{},
                           random_points(33 * axes, levels, rng, scale, offset)};
  const auto values = random_points(25 * axes, levels + 1, rng, scale, offset);
  std::vector<std::span<const float>> queries;
  for (std::size_t i = 0; i < values.size(); i += axes) queries.emplace_back(&values[i], axes);

  const NearestIndex index{groups, axes};
  std::vector<NearestIndex::Nearest> best(queries.size());
  auto expected = best;
  for (std::size_t group = 0; group < groups.size(); ++group) {
    index.search(group, queries, best);
    for (std::size_t query = 0; query < queries.size(); ++query) {
      for (std::size_t point = 0; point < index.size(group); ++point) {
        float sum = 0;
        for (std::size_t axis = 0; axis < axes; ++axis) {
          const float gap = groups[group][(point * axes) + axis] - queries[query][axis];
          sum += gap * gap;
        }
        if (sum < expected[query].squared_distance) expected[query] = {point, sum};
      }
      REQUIRE(best[query].point == expected[query].point);
      REQUIRE(best[query].squared_distance == expected[query].squared_distance);
    }
  }
}

}  // namespace dxrun
