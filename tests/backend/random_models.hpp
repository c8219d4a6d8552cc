#pragma once

#include "base/rng.hpp"
#include "model/graph.hpp"

namespace dxrun::test {

inline int between(Rng& rng, int low, int high) {
  return low + static_cast<int>(rng.below(high - low + 1));
}

std::shared_ptr<const Model> random_chain(Shape input, Rng rng);
std::shared_ptr<const Model> random_residual_network(Shape input, Rng rng);

}  // namespace dxrun::test
