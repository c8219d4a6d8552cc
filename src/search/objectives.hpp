#pragma once

#include "search/search.hpp"

namespace dxrun {

// Appends the derivative of one model's cross-entropy with the seed's true label.
void add_loss(const Search& search, int model, std::vector<Term>& objective);

// The classes of one model, from the highest logit down.
std::vector<int> ranked_classes(const Scores& logits);

}  // namespace dxrun
