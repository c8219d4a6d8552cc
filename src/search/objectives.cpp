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
  const auto aimed = search.aimed_class(model);
  const int own = aimed.value_or(static_cast<int>(truth));
  const double sign = aimed ? -1 : 1;
  const auto probabilities = softmax_of(logits);
  double others = 0;
  for (int label = 0; label < std::ssize(logits); ++label) {
    if (label == own) continue;
    objective.push_back({model, tensor, label, static_cast<float>(sign * probabilities[label])});
    others += probabilities[label];
  }
  objective.push_back({model, tensor, own, static_cast<float>(-sign * others)});
}

std::vector<double> softmax_of(const Scores& logits) {
  const double top = std::ranges::max(logits);
  std::vector<double> probabilities;
  double total = 0;
  for (const float logit : logits) total += probabilities.emplace_back(std::exp(logit - top));
  for (auto& probability : probabilities) probability /= total;
  return probabilities;
}

int best_other(const Scores& logits, int left_out) {
  int best = left_out == 0 ? 1 : 0;
  for (int label = best + 1; label < std::ssize(logits); ++label) {
    if (label != left_out && logits[label] > logits[best]) best = label;
  }
  return best;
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
