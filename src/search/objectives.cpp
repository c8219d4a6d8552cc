#include "search/objectives.hpp"

#include <cmath>

#include "coverage/confidence.hpp"
#include "search/attacks/margin_objective.hpp"

namespace dxrun {

// The derivative by the logits is the softmax less the one-hot label. The label's own entry is
// written as minus the sum of the others, which stays accurate when the model is very sure.
void add_loss(const Search& search, int model, std::vector<Term>& objective) {
  const auto& logits = search.scores()[model];
  const auto tensor = search.graph(model).scores();
  if (!search.output().fits_labels()) {
    std::vector<Term> terms;
    MarginObjective{search, {model}}.objective(terms);
    objective.insert(objective.end(), terms.begin(), terms.end());
    return;
  }
  const double truth =
      std::isnan(search.truth()) ? search.answers_to(search.seed_scores())[model] : search.truth();
  if (!search.output().has_classes()) {  // the absolute error
    objective.push_back({model, search.graph(model).last(), 0, logits[0] < truth ? -1.0F : 1.0F});
    return;
  }
  const auto aimed = search.aimed_class(model);
  const int own = aimed.value_or(static_cast<int>(truth));
  const double sign = aimed ? -1 : 1;
  const auto probabilities = Confidence{logits}.probabilities;
  double others = 0;
  for (int label = 0; label < std::ssize(logits); ++label) {
    if (label == own) continue;
    objective.push_back({model, tensor, label, static_cast<float>(sign * probabilities[label])});
    others += probabilities[label];
  }
  objective.push_back({model, tensor, own, static_cast<float>(-sign * others)});
}

void add_score(const Search& search, const WeightedClass& one, bool probability,
               std::vector<Term>& objective) {
  const auto& [model, own, weight] = one;
  const auto& graph = search.graph(model);
  if (!probability || graph.ends_in_softmax() || !search.output().has_classes())
    return objective.push_back({model, probability ? graph.last() : graph.scores(), own, weight});
  // The softmax's derivative by another class's logit is -p_own p_other, and all of them sum to 0.
  const auto shares = Confidence{search.scores()[model]}.probabilities;
  double sum = 0;
  for (int other = 0; other < std::ssize(shares); ++other) {
    if (other == own) continue;
    const double slope = weight * shares[own] * shares[other];
    objective.push_back({model, graph.scores(), other, static_cast<float>(-slope)});
    sum += slope;
  }
  objective.push_back({model, graph.scores(), own, static_cast<float>(sum)});
}

}  // namespace dxrun
