// Independent labels: a tag is on where its logit is above 0, and so its probability above 1/2.
#include <algorithm>
#include <cmath>

#include "search/outputs/comparison.hpp"

namespace dxrun {
namespace {

class Tags final : public Comparison {
 public:
  explicit Tags(float margin) : margin_{margin} {}

  Verdict differ(std::span<const Scores> scores, float noise) const override {
    Verdict verdict;
    for (std::size_t tag = 0; tag < scores.front().size(); ++tag) {
      const auto [off, on] =
          std::ranges::minmax_element(scores, {}, [&](const Scores& one) { return one[tag]; });
      const float clear = std::min((*on)[tag], -(*off)[tag]);
      if ((*on)[tag] > 0) verdict |= {clear >= margin_, clear >= margin_ + noise};
    }
    return verdict;
  }

  double objective(const Case& at_hand, const OutputGoal& goal,
                   std::vector<Term>& terms) const override {
    const auto& at_seed = at_hand.of_seed[goal.target];
    const auto side = [&](int tag) { return at_seed[tag] > 0 ? 1.0F : -1.0F; };
    const auto& ranking = goal.rival == 0 ? at_hand.scores[goal.target] : at_seed;
    auto tags = indices_below<int>(at_seed.size());
    // A seed's tag within the margin is a tie, and no change of it differs from the seed.
    std::ranges::stable_sort(tags, {}, [&](int tag) {
      const bool tied = !goal.between_models && std::abs(at_seed[tag]) < margin_ + at_hand.noise;
      return tied || std::isnan(ranking[tag]) ? INFINITY : side(tag) * ranking[tag];
    });
    const int tag = tags[goal.rival % tags.size()];
    const double wanted = (1.1 * margin_) + (10 * at_hand.noise);
    double missing = 0;
    for (int model = 0; model < std::ssize(at_hand.scores); ++model) {
      const float sign = model == goal.target ? -side(tag) : side(tag);
      const double short_of = wanted - (sign * at_hand.scores[model][tag]);
      if (model != goal.target && !(goal.apart && short_of > 0)) continue;
      terms.push_back({model, 0, tag, sign});
      missing += goal.apart ? std::max(short_of, 0.0) : short_of;
    }
    return missing;
  }

  std::size_t rivals(const Scores& scores) const override { return scores.size(); }
  float slack() const override { return margin_; }
  float lead(const Scores& scores, std::optional<int> /*aimed*/) const override {
    return std::abs(std::ranges::min(scores, {}, [](float logit) { return std::abs(logit); }));
  }
  void add_answer(const Scores& scores, std::vector<float>& answers) const override {
    for (const float logit : scores) answers.push_back(logit > 0 ? 1 : 0);
  }

 private:
  float margin_;
};

}  // namespace

std::shared_ptr<const Comparison> compare_tags(Options& options, const OracleContext& /*context*/) {
  return std::make_shared<Tags>(read_margin(options));
}

}  // namespace dxrun
