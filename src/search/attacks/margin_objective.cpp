#include "search/attacks/margin_objective.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "search/objectives.hpp"

namespace dxrun {

double MarginObjective::objective(std::vector<Term>& terms) const {
  terms.clear();
  return at_seed_.size() == 1 ? for_value(terms) : for_class(terms);
}

double MarginObjective::shortfall() const {
  std::vector<Term> unused;
  return objective(unused);
}

double MarginObjective::least_step() const {
  return at_seed_.size() == 1 ? search_.oracle().slack() / 2 : 10.0 * search_.float_noise();
}

std::size_t MarginObjective::rivals(const Search& search, int model) {
  const auto outputs = search.seed_scores()[model].size();
  if (outputs == 1) return 2;
  return search.aimed_class(model) ? 1 : outputs - 1;
}

double MarginObjective::for_class(std::vector<Term>& terms) const {
  const auto& now = search_.scores()[plan_.target];
  const auto aimed = search_.aimed_class(plan_.target);
  const int label = aimed ? best_other(now, *aimed) : predicted_class(at_seed_);
  int rival = aimed.value_or(best_other(now, label));
  if (!aimed && plan_.rival > 0)
    rival = ranked_classes(at_seed_)[1 + (plan_.rival % (at_seed_.size() - 1))];
  const double wanted = (1.1 * search_.oracle().slack()) + (10 * search_.float_noise());
  double missing = 0;
  for (int model = 0; model < search_.models(); ++model) {
    const auto& logits = search_.scores()[model];
    const float sign = model == plan_.target ? -1 : 1;
    const double short_of = wanted - (sign * (logits[label] - logits[rival]));
    if (model != plan_.target && !(plan_.apart && short_of > 0)) continue;
    terms.push_back({model, search_.graph(model).scores(), label, sign});
    terms.push_back({model, search_.graph(model).scores(), rival, -sign});
    missing += plan_.apart ? std::max(short_of, 0.0) : short_of;
  }
  return missing;
}

double MarginObjective::for_value(std::vector<Term>& terms) const {
  const float sign = plan_.rival % 2 == 0 ? 1 : -1;
  const double own = search_.scores()[plan_.target][0];
  double reference = at_seed_[0];
  terms.push_back({plan_.target, search_.graph(plan_.target).last(), 0, sign});
  if (search_.oracle().compares_models()) {
    const int other = (plan_.target + 1) % search_.models();
    reference = search_.scores()[other][0];
    terms.push_back({other, search_.graph(other).last(), 0, -sign});
  }
  return (1.1 * search_.oracle().slack()) - (sign * (own - reference));
}

std::vector<int> weakest_first(const Search& search) {
  std::vector<int> models(search.models());
  std::iota(models.begin(), models.end(), 0);
  std::ranges::stable_sort(models, {}, [&](int model) {
    const auto& logits = search.seed_scores()[model];
    if (logits.size() == 1) return 0.0F;
    const int label = predicted_class(logits);
    return logits[label] - logits[search.aimed_class(model).value_or(best_other(logits, label))];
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
