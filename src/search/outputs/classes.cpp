// Rival classes: the answer is the one with the highest logit.
#include <algorithm>
#include <cmath>

#include "search/outputs/comparison.hpp"

namespace dxrun {
namespace {

bool could_agree(std::span<const Scores> scores, float within) {
  const auto tops = to_vector(scores, std::ranges::max);
  for (std::size_t label = 0; label < scores.front().size(); ++label) {
    bool could_win = true;
    for (std::size_t model = 0; could_win && model < scores.size(); ++model)
      could_win = tops[model] - scores[model][label] < within;
    if (could_win) return true;
  }
  return false;
}

class Classes final : public Comparison {
 public:
  explicit Classes(float margin) : margin_{margin} {}

  Verdict differ(std::span<const Scores> scores, float noise) const override {
    return classes_differ(scores, margin_, noise);
  }

  double objective(const Case& at_hand, const OutputGoal& goal,
                   std::vector<Term>& terms) const override {
    const auto& now = at_hand.scores[goal.target];
    const auto& at_seed = at_hand.of_seed[goal.target];
    const auto aimed = goal.aimed_class;
    int label = aimed ? best_other(now, *aimed) : predicted_class(at_seed);
    int rival = aimed.value_or(best_other(now, label));
    if (!aimed && goal.rival > 0) rival = ranked_classes(at_seed)[1 + (goal.rival % rivals(now))];
    if (!aimed && goal.spared_class && *goal.spared_class != label && now.size() > 2) {
      // A third class must overtake both the seed's wrong class and the right one.
      const int right = *goal.spared_class;
      auto others = ranked_classes(goal.rival > 0 ? at_seed : now);
      std::erase_if(others, [&](int other) { return other == label || other == right; });
      rival = others[goal.rival % others.size()];
      if (now[right] > now[label] + margin_) label = right;
    }
    const double wanted = (1.1 * margin_) + (10 * at_hand.noise);
    double missing = 0;
    for (int model = 0; model < std::ssize(at_hand.scores); ++model) {
      const auto& logits = at_hand.scores[model];
      const float sign = model == goal.target ? -1 : 1;
      const double short_of = wanted - (sign * (logits[label] - logits[rival]));
      if (model != goal.target && !(goal.apart && short_of > 0)) continue;
      terms.push_back({model, 0, label, sign});
      terms.push_back({model, 0, rival, -sign});
      missing += goal.apart ? std::max(short_of, 0.0) : short_of;
    }
    return missing;
  }

  std::size_t rivals(const Scores& scores) const override { return scores.size() - 1; }
  float slack() const override { return margin_; }
  float lead(const Scores& scores, std::optional<int> aimed) const override {
    const int label = predicted_class(scores);
    return scores[label] - scores[aimed.value_or(best_other(scores, label))];
  }
  void add_answer(const Scores& scores, std::vector<float>& answers) const override {
    answers.push_back(static_cast<float>(predicted_class(scores)));
  }

 private:
  float margin_;
};

}  // namespace

std::shared_ptr<const Comparison> compare_classes(Options& options,
                                                  const OracleContext& /*context*/) {
  return std::make_shared<Classes>(read_margin(options));
}

Verdict classes_differ(std::span<const Scores> scores, float margin, float noise) {
  const int first = predicted_class(scores.front());
  if (std::ranges::all_of(scores, [&](const Scores& one) { return predicted_class(one) == first; }))
    return {};
  return {.fires = !could_agree(scores, margin), .firm = !could_agree(scores, margin + noise)};
}

int predicted_class(const Scores& scores) {
  return static_cast<int>(std::ranges::max_element(scores) - scores.begin());
}

int best_other(const Scores& logits, int left_out) {
  int best = left_out == 0 ? 1 : 0;
  for (int label = best + 1; label < std::ssize(logits); ++label) {
    if (label != left_out && logits[label] > logits[best]) best = label;
  }
  return best;
}

std::vector<int> ranked_classes(const Scores& logits) {
  auto classes = indices_below<int>(logits.size());
  std::ranges::sort(classes, {}, [&](int label) {
    return std::pair{std::isnan(logits[label]) ? INFINITY : -logits[label], label};
  });
  return classes;
}

}  // namespace dxrun
