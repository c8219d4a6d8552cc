#include "search/attacks/margin_objective.hpp"

#include <algorithm>
#include <cmath>

namespace dxrun {

double MarginObjective::objective(std::vector<Term>& terms) const {
  terms.clear();
  const double missing = search_.oracle().objective(search_.at_hand(), goal_, terms);
  for (auto& term : terms) term.tensor = search_.graph(term.model).answer();
  return missing;
}

double MarginObjective::shortfall() const {
  std::vector<Term> unused;
  return objective(unused);
}

double MarginObjective::least_step() const {
  return search_.output().is_discrete() ? 10.0 * search_.float_noise()
                                        : search_.oracle().slack() / 2;
}

std::size_t MarginObjective::rivals(const Search& search, int model) {
  if (search.aimed_class(model)) return 1;
  return search.oracle().comparison->rivals(search.seed_scores()[model]);
}

std::vector<int> weakest_first(const Search& search) {
  auto models = indices_below<int>(search.models());
  std::ranges::stable_sort(models, {}, [&](int model) {
    return search.oracle().comparison->lead(search.seed_scores()[model], search.aimed_class(model));
  });
  return models;
}

// Whole numbers are dithered, or all that differ by 1 would change at the same point.
void blend(const Search& search, const Floats& from, const Floats& to, float share, Floats& out) {
  auto dither = search.rng("dither");
  for (std::size_t i = 0; i < out.size(); ++i) {
    const bool whole = from[i] != to[i] && search.space().is_whole(i);
    out[i] = std::lerp(from[i], to[i], share) + (whole ? dither.uniform(-0.49F, 0.49F) : 0);
  }
  search.settle(out);
}

}  // namespace dxrun
