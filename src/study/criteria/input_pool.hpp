#pragma once

#include "study/corruptions.hpp"
#include "study/criteria/controls.hpp"

namespace dxrun {

using PoolRows = std::vector<std::uint32_t>;
using SuiteRows = std::span<const std::uint32_t>;  // of a pool

// The inputs that suites are drawn from, or that are put in order. The originals come first.
struct InputPool {
  Dataset inputs;
  PoolRows seeds;  // each input's row in its split, or that of its seed
  std::size_t originals = seeds.size();
  std::size_t near_copies = 0;  // of each original
  bool has_shifted = false;     // each original has a corrupted version

  // These take an original's row.
  std::uint32_t near_copy(std::uint32_t row, std::size_t index) const {
    return (originals * (1 + index)) + row;
  }
  std::uint32_t shifted(std::uint32_t row) const { return near_copy(row, near_copies); }
  // The row itself or, with the chance `near`, one of its near-copies.
  std::uint32_t repeat(std::uint32_t row, float near, Rng& rng) const {
    return near_copies > 0 && rng.uniform(0, 1) < near ? near_copy(row, rng.below(near_copies))
                                                       : row;
  }
};

// The distinct seeds of an arm's trials or, where its generator changes them, its distinct
// confirmed findings. These have no labels. `findings` holds those of all the trials, in order.
InputPool pool_of(std::span<const TrialResult> trials, FindingStream& findings);
InputPool pool_of(const std::shared_ptr<const Dataset>& split, const PoolRows& rows);
InputPool pool_of(const Dataset& split);

// How near-copies and shifted inputs are made. They keep their original's label.
class Variations {
 public:
  explicit Variations(Options& study, bool with_copies = true);

  void prepare(const InputSpace& space, Options& study) const;
  bool can_shift(const InputSpace& space) const { return !corruptions_.of(space.kind).empty(); }
  // Adds them to a pool of originals. Each depends only on `rng_seed` and its seed, and is made
  // when it is read.
  InputPool added_to(InputPool pool, bool copies, bool shifted, std::uint64_t rng_seed) const;

 private:
  CorruptionList corruptions_;
  std::optional<CorruptionList> small_changes_;
  std::size_t near_copies_ = 0;
};

// How many different items a suite's inputs have between them. `items` is by input.
double distinct_items(std::span<const std::vector<std::size_t>> items, SuiteRows suite);

}  // namespace dxrun
