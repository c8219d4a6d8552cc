#pragma once

#include "search/search.hpp"

namespace dxrun {

// Appends the derivative of one model's loss against the seed's label, or else its own first
// answer. With a chosen class, it is the loss against that class that falls. Outputs that no label
// fits have the oracle's objective for their loss.
void add_loss(const Search& search, int model, std::vector<Term>& objective);

}  // namespace dxrun
