#pragma once

#include <limits>
#include <memory>

#include "coverage/criterion.hpp"
#include "data/dataset.hpp"
#include "model/graph.hpp"
#include "search/constraint.hpp"
#include "search/finding.hpp"
#include "search/generator.hpp"
#include "search/oracle.hpp"

namespace dxrun {

// How an arm searches.
struct Method {
  InputSpace space;
  std::shared_ptr<const Generator> generator;
  std::shared_ptr<const Constraint> constraint;
  std::shared_ptr<const Oracle> oracle;
  std::shared_ptr<const Criterion> guide;  // may be null
};

inline constexpr std::uint64_t kUnlimited = std::numeric_limits<std::uint64_t>::max();

// The search of one seed. Its outcome depends on nothing else.
struct Task {
  const Method* method = nullptr;
  const Dataset* data = nullptr;
  std::uint32_t seed = 0;
  std::span<const Bitmap> covered;  // the guide's, by model, as the round began
  Rng rng;
  std::uint64_t allowance = kUnlimited;  // passes
};

struct Outcome {
  std::uint64_t steps = 0;   // inputs that the algorithm asked the models about
  std::uint64_t passes = 0;  // one model on one input, forward or backward
  double seconds = 0;        // its slot's share of the batches' CPU time
  std::vector<Finding> findings;
  std::vector<std::vector<std::size_t>> newly_covered;  // by model; may be empty
};

}  // namespace dxrun
