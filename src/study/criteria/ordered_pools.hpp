#pragma once

#include <array>

#include "study/criteria/boundary_inputs.hpp"
#include "study/criteria/faults.hpp"

namespace dxrun {

// What is put in order. docs/criteria_studies.md describes each.
enum class PoolKind : std::uint8_t {
  kNatural,
  kShifted,
  kRedundant,
  kUncertain,
  kConfident,
  kClustered
};
inline constexpr std::array kPoolKinds{"natural",   "shifted",   "redundant",
                                       "uncertain", "confident", "clustered"};

inline std::string name_of(PoolKind kind) { return kPoolKinds.at(static_cast<std::size_t>(kind)); }

// Several pools that are made of the same seeds.
struct OrderedPools {
  InputPool all;               // the seeds, and then each other input that some pool has
  std::vector<PoolRows> rows;  // by pool; shuffled, so that the order of a file breaks no ties
};

// `seeds` are in random order, and have the variations that the kinds need. `moved` has what search
// made of the first ones.
OrderedPools ordered_pools(InputPool seeds, std::span<const PoolKind> kinds, Rng rng,
                           std::span<const BoundaryInputs> moved = {},
                           const FaultClusters* clusters = nullptr);

}  // namespace dxrun
