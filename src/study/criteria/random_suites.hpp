#pragma once

#include <array>

#include "study/criteria/input_pool.hpp"

namespace dxrun {

// How a suite is drawn. All but the first have a strength that differs from suite to suite.
enum class SuiteDraw : std::uint8_t { kRandom, kRedundant, kSkewed, kShifted };
inline constexpr std::array kSuiteDraws{"random", "redundant", "skewed", "shifted"};

// Random suites of fixed sizes. They overlap, so their number says little about precision. Each
// group of them therefore comes from a random half of the seeds, and the groups' scatter does.
struct RandomSuites {
  std::vector<std::int64_t> sizes;
  std::size_t count = 0;  // for each size and half
  std::size_t halves = 0;

  // Suites from fewer inputs than this would mostly hold the same ones.
  static std::size_t least_pool(std::size_t size) { return 4 * size; }

  // Every suite's score, as [size][half][suite]; NaN where the pool is too small. `classes` are the
  // originals', for skewed suites.
  Sample scores(const InputPool& pool, SuiteDraw draw, std::span<const int> classes, Rng rng,
                const std::function<double(SuiteRows)>& of) const;
  Sample group(const Sample& scores, std::size_t size, std::size_t half) const;
};

}  // namespace dxrun
