#include "search/objectives.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace dxrun {

// The derivative by the logits is the softmax less the one-hot label. The label's own entry is
// written as minus the sum of the others, which stays accurate when the model is very sure.
void add_loss(const Search& search, int model, std::vector<Term>& objective) {
  const auto& logits = search.scores()[model];
  const auto tensor = search.graph(model).scores();
  const bool labelled = !std::isnan(search.truth());
  const double truth = labelled ? search.truth() : answer_of(search.seed_scores()[model]);
  if (logits.size() == 1) {  // the absolute error
    objective.push_back({model, search.graph(model).last(), 0, logits[0] < truth ? -1.0F : 1.0F});
    return;
  }
  const auto true_label = static_cast<int>(truth);
  const double top = std::ranges::max(logits);
  double total = 0;
  for (const float logit : logits) total += std::exp(logit - top);
  double others = 0;
  for (int label = 0; label < std::ssize(logits); ++label) {
    if (label == true_label) continue;
    const double probability = std::exp(logits[label] - top) / total;
    objective.push_back({model, tensor, label, static_cast<float>(probability)});
    others += probability;
  }
  objective.push_back({model, tensor, true_label, static_cast<float>(-others)});
}

std::vector<int> ranked_classes(const Scores& logits) {
  std::vector<int> classes(logits.size());
  std::iota(classes.begin(), classes.end(), 0);
  std::ranges::sort(classes, {}, [&](int label) {
    return std::pair{std::isnan(logits[label]) ? INFINITY : -logits[label], label};
  });
  return classes;
}

}  // namespace dxrun
