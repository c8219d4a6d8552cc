#pragma once

#include "search/search.hpp"

namespace dxrun {

// Appends the derivative of one model's loss against the seed's label, or else its own first
// answer. With a chosen class, it is the loss against that class that falls. Outputs that no label
// fits have the oracle's objective for their loss.
void add_loss(const Search& search, int model, std::vector<Term>& objective);

struct WeightedClass {
  int model = 0;
  int label = 0;
  float weight = 1;
};

// Adds the terms that raise the class's logit, or else its probability at the last input. For one
// value, those are the value before and after any final arctangent.
void add_score(const Search& search, const WeightedClass& one, bool probability,
               std::vector<Term>& objective);

}  // namespace dxrun
