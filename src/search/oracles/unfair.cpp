#include <algorithm>

#include "base/ranges.hpp"
#include "base/text.hpp"
#include "config/encoding.hpp"
#include "data/input_kind.hpp"
#include "search/finding.hpp"
#include "search/oracle.hpp"

namespace dxrun {
namespace {

constexpr std::size_t kMostTwins = 256;

// Individual discrimination: changing only protected features changes a model's answer.
class Unfair final : public Oracle {
 public:
  Unfair(Options& options, const OracleContext& context)
      : Oracle{read_comparison(options, context)} {
    const auto names = options.texts("protected", {}, "the features that must not matter");
    if (!takes_only({InputKind::kTable}, context.space, options)) return;
    if (names.empty()) options.reject("protected", "must name one or more features");
    for (const auto& name : names) protect(options, context.space, name);
  }

  Verdict judge(const Case& at_hand) const override {
    Verdict verdict;
    for (const auto& twin : at_hand.of_twins) {
      for (std::size_t model = 0; model < twin.size(); ++model)
        verdict |=
            comparison->differ(std::vector{at_hand.scores[model], twin[model]}, at_hand.noise);
    }
    return verdict;
  }

  std::size_t twins() const override { return twins_; }

  void make_twin(std::size_t index, std::span<float> input) const override {
    for (const auto& alternatives : protected_) {
      for (const auto& [place, value] : alternatives[index % alternatives.size()])
        input[place] = value;
      index /= alternatives.size();
    }
  }

 private:
  using Alternative = std::vector<Twin::Change>;

  // A category takes its levels, a whole-numbered feature all its values, and another the two ends
  // of its range. A one-hot column stands for its group, which takes each of its categories.
  void protect(Options& options, const InputSpace& space, const std::string& name) {
    const auto& features = *space.features;
    auto feature = std::ranges::find(features, name, &Feature::name);
    if (feature == features.end())  // a CSV file's header is composed as it is read
      feature = std::ranges::find(features, compose_accents(name), &Feature::name);
    if (feature == features.end()) {
      const auto known = to_vector(features, &Feature::name);
      return options.reject("protected", "no feature is named {}; {}", name, suggest(name, known));
    }
    if (feature->low == Feature{}.low || feature->high == Feature{}.high)
      return options.reject("protected", name + " needs a rule with its bounds, or binary = true");
    const auto place = static_cast<std::uint32_t>(feature - features.begin());
    std::vector<Alternative> alternatives;
    for (const auto& group : space.one_hot_groups()) {
      if (!contains(group, place)) continue;
      for (const auto hot : std::span{group}.first(std::min(group.size(), kMostTwins + 1))) {
        auto& changes = alternatives.emplace_back();
        for (const auto i : group) changes.push_back({i, i == hot ? 1.0F : 0.0F});
      }
      if (!feature->optional) continue;
      auto& none = alternatives.emplace_back();
      for (const auto i : group) none.push_back({i, 0.0F});
    }
    if (feature->is_category()) {
      for (const auto& level : feature->levels()) alternatives.push_back({{place, level.held}});
    } else if (!feature->integer) {
      alternatives = {{{place, feature->low}}, {{place, feature->high}}};
    }
    while (feature->integer && !feature->is_category() && feature->one_hot < 0 &&
           alternatives.size() <= kMostTwins) {
      const double value = feature->low + static_cast<double>(alternatives.size());
      if (value > feature->high) break;
      alternatives.push_back({{place, static_cast<float>(value)}});
    }
    if (contains(protected_, alternatives)) return;
    if (alternatives.size() * twins_ > kMostTwins)
      return options.reject("protected", "have more than {} combinations of values", kMostTwins);
    twins_ *= alternatives.size();
    protected_.push_back(std::move(alternatives));
  }

  std::vector<std::vector<Alternative>> protected_;
  std::size_t twins_ = 1;
};

}  // namespace

std::unique_ptr<Oracle> make_unfair(Options& options, const OracleContext& context) {
  return std::make_unique<Unfair>(options, context);
}

}  // namespace dxrun
