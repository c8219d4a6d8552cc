#pragma once

#include "study/criteria/controls.hpp"

namespace dxrun {

// The inputs that suites are drawn from.
struct InputPool {
  Dataset inputs;
  std::vector<std::uint32_t> seeds;  // each input's row in its split, or that of its seed
};

// The distinct seeds of an arm's trials or, where its generator changes them, its distinct
// confirmed findings. These have no labels. `findings` holds those of all the trials, in order.
InputPool pool_of(std::span<const TrialResult> trials, FindingStream& findings);
InputPool pool_of(const Dataset& split);

using SuiteRows = std::span<const std::uint32_t>;  // of a pool

// Random suites of fixed sizes. They overlap, so their number says little about precision. Each
// group of them therefore comes from a random half of the seeds, and the groups' scatter does.
struct RandomSuites {
  std::vector<std::int64_t> sizes;
  std::size_t count = 0;  // for each size and half
  std::size_t halves = 0;

  // Suites from fewer inputs than this would mostly hold the same ones.
  static std::size_t least_pool(std::size_t size) { return 4 * size; }

  // Every suite's score, as [size][half][suite]; NaN where the pool is too small.
  Sample scores(const InputPool& pool, Rng rng, const std::function<double(SuiteRows)>& of) const;
  Sample group(const Sample& scores, std::size_t size, std::size_t half) const;
};

// How many different items a suite's inputs have between them. `items` is by input.
double distinct_items(std::span<const std::vector<std::size_t>> items, SuiteRows suite);

}  // namespace dxrun
