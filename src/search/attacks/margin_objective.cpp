#include "search/attacks/margin_objective.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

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
  return search.aimed_class(model)
             ? 1
             : search.oracle().comparison->rivals(search.seed_scores()[model]);
}

std::vector<int> weakest_first(const Search& search) {
  std::vector<int> models(search.models());
  std::iota(models.begin(), models.end(), 0);
  std::ranges::stable_sort(models, {}, [&](int model) {
    return search.oracle().comparison->lead(search.seed_scores()[model], search.aimed_class(model));
  });
  return models;
}

// Whole numbers are dithered, or all that differ by 1 would change at the same point.
void blend(const Search& search, const Floats& from, const Floats& to, float share, Floats& out) {
  const auto& space = search.space();
  auto dither = search.rng("dither");
  for (std::size_t i = 0; i < out.size(); ++i) {
    const bool whole = from[i] != to[i] && space.is_whole(i);
    out[i] = std::lerp(from[i], to[i], share) + (whole ? dither.uniform(-0.49F, 0.49F) : 0);
  }
  search.constraint().confine(search.seed(), out);
  space.make_valid(out, out);
}

}  // namespace dxrun
