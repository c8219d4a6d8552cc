#include <algorithm>

#include "base/ranges.hpp"
#include "base/text.hpp"
#include "data/input_kind.hpp"
#include "data/tables/features.hpp"
#include "search/finding.hpp"
#include "search/oracle.hpp"

namespace dxrun {
namespace {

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

  // A one-hot column stands for its group, which takes each of its categories.
  static std::vector<Alternative> categories_of(const InputSpace& space, std::uint32_t place) {
    std::vector<Alternative> alternatives;
    for (const auto& group : space.one_hot_groups()) {
      if (!contains(group, place)) continue;
      for (const auto hot : std::span{group}.first(std::min(group.size(), kMostTwins + 1))) {
        auto& changes = alternatives.emplace_back();
        for (const auto i : group) changes.push_back({i, i == hot ? 1.0F : 0.0F});
      }
      if (!(*space.features)[place].optional) continue;
      auto& none = alternatives.emplace_back();
      for (const auto i : group) none.push_back({i, 0.0F});
    }
    return alternatives;
  }

  // A protected column has been read as codes, unless it is a quantity or fills its bounds. Then a
  // whole-numbered one takes all its values, and another the two ends of its range.
  static std::vector<Alternative> values_of(const Feature& feature, std::uint32_t place) {
    if (!feature.is_category() && !feature.integer)
      return {{{place, feature.low}}, {{place, feature.high}}};
    std::vector<Alternative> alternatives;
    const auto add = [&](double value) {
      if (value >= feature.low && value <= feature.high)
        alternatives.push_back({{place, static_cast<float>(value)}});
    };
    if (feature.is_category()) {
      for (const auto& level : feature.levels()) add(level.held);
    } else {
      for (std::size_t step = 0; step <= kMostTwins; ++step)
        add(feature.low + static_cast<double>(step));
    }
    return alternatives;
  }

  void protect(Options& options, const InputSpace& space, const std::string& name) {
    const auto& features = *space.features;
    const auto place = find_feature(features, name);
    if (!place) {
      const auto known = to_vector(features, &Feature::name);
      return options.reject("protected", "no feature is named {}; {}", name, suggest(name, known));
    }
    const auto& feature = features[*place];
    if (feature.low == Feature{}.low || feature.high == Feature{}.high)
      return options.reject("protected", name + " needs a rule with its bounds, or binary = true");
    auto alternatives =
        feature.one_hot >= 0 ? categories_of(space, *place) : values_of(feature, *place);
    if (contains(protected_, alternatives)) return;
    if (alternatives.size() > kMostTwins) {
      return options.reject("protected",
                            "{} has more than {} values, and each would be tried. Merge them into "
                            "fewer groups or, to try only the bounds of a quantity, give it a rule "
                            "with codes = false and integer = false",
                            name, kMostTwins);
    }
    if (alternatives.size() * twins_ > kMostTwins) {
      return options.reject(
          "protected",
          "have more than {} combinations of values, since {} has {} values; test "
          "them one at a time",
          kMostTwins, name, alternatives.size());
    }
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
