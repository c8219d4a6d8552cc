#pragma once

#include "search/search.hpp"

namespace dxrun {

// Appends the derivative of one model's loss against the seed's label, or else its own first
// answer. With a chosen class, it is the loss against that class that falls.
void add_loss(const Search& search, int model, std::vector<Term>& objective);

std::vector<double> softmax_of(const Scores& logits);
// The class with the highest logit, of all but one.
int best_other(const Scores& logits, int left_out);

// The classes of one model, from the highest logit down.
std::vector<int> ranked_classes(const Scores& logits);

}  // namespace dxrun
