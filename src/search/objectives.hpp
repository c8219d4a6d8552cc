#pragma once

#include "search/search.hpp"

namespace dxrun {

// Appends the derivative of one model's loss against the seed's label, or else its own first
// answer.
void add_loss(const Search& search, int model, std::vector<Term>& objective);

// The classes of one model, from the highest logit down.
std::vector<int> ranked_classes(const Scores& logits);

}  // namespace dxrun
