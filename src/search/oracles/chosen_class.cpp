// The option `class`, of the oracles `disagree`, `changed` and `wrong`.
#include <algorithm>
#include <cmath>

#include "data/words.hpp"
#include "search/oracle.hpp"

namespace dxrun {
namespace {

class ChosenClass final : public Oracle {
 public:
  ChosenClass(std::unique_ptr<Oracle> inner, int chosen)
      : Oracle{inner->comparison}, inner_{std::move(inner)}, chosen_{chosen} {}

  // An oracle of single models must fire on the very model that gives the class.
  Verdict judge(const Case& at_hand) const override {
    Verdict verdict;
    for (std::size_t model = 0; model < at_hand.scores.size(); ++model) {
      const auto& scores = at_hand.scores[model];
      if (predicted_class(scores) != chosen_) continue;
      float lead = INFINITY;
      for (int other = 0; other < std::ssize(scores); ++other) {
        if (other != chosen_) lead = std::min(lead, scores[chosen_] - scores[other]);
      }
      auto part = at_hand;
      if (!compares_models()) {
        part.scores = part.scores.subspan(model, 1);
        part.of_seed = part.of_seed.subspan(model, 1);
      }
      const auto [fires, firm] = inner_->judge(part);
      verdict |= {fires, firm && lead >= at_hand.noise};
    }
    return verdict;
  }

  bool can_fire(const Case& of_seed) const override {
    if (needs_truth()) return of_seed.truth != chosen_;
    return compares_models() || std::ranges::any_of(of_seed.scores, [&](const Scores& scores) {
             return predicted_class(scores) != chosen_;
           });
  }
  std::optional<int> chosen_class() const override { return chosen_; }
  std::optional<int> spared_class(const Case& at_hand) const override {
    return inner_->spared_class(at_hand);
  }
  bool compares_models() const override { return inner_->compares_models(); }
  bool needs_truth() const override { return inner_->needs_truth(); }

 private:
  std::unique_ptr<Oracle> inner_;
  int chosen_;
};

}  // namespace

std::unique_ptr<Oracle> with_chosen_class(std::unique_ptr<Oracle> oracle, Options& options,
                                          const OracleContext& context) {
  if (!context.output.has_classes() && context.output.kind != OutputKind::kUnknown) return oracle;
  const auto given = options.preferred("class");
  const auto* name = given ? given->as<std::string>() : nullptr;
  if (name != nullptr && context.space.classes) {
    options.raw("class");
    options.resolve("class", *name);
    const auto& names = *context.space.classes;
    if (const auto index = NameIndex{names}.find(*name); index < names.size())
      return std::make_unique<ChosenClass>(std::move(oracle), static_cast<int>(index));
    if (*name != "any") {
      options.reject("class", "is no class; " + suggest_among(*name, names));
      return oracle;
    }
  }
  const double last =
      context.output.size > 0 ? static_cast<double>(context.output.size - 1) : kLargest;
  const auto chosen = options.integer_or("any", "class", {}, {0, last},
                                         "counts only findings of this class, by name or number");
  if (!chosen) return oracle;
  return std::make_unique<ChosenClass>(std::move(oracle), static_cast<int>(*chosen));
}

}  // namespace dxrun
