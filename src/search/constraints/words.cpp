#include "config/python_class.hpp"
#include "search/constraint.hpp"

namespace dxrun {
namespace {

// Search::start_walk() makes the walk for a text, since that needs the models.
class WordShare final : public FreeWalk {
 public:
  explicit WordShare(WordRules rules) : rules_{std::move(rules)} {}

  const WordRules* word_rules() const override { return &rules_; }
  Conditions conditions() const override { return {kWithEdits}; }

  // Nothing lies between two texts, so one that is too far goes back to its seed.
  void confine(std::span<const float> seed, std::span<float> x) const override {
    const auto text = held_text(seed);
    if (words_changed(text, held_text(x)) > rules_.most_changed(words_of(text).size()))
      std::ranges::copy(seed, x.begin());
  }

 private:
  WordRules rules_;
};

}  // namespace

std::unique_ptr<Constraint> make_words(Options& options, const ConstraintContext& context) {
  const bool fits = takes_only({InputKind::kText}, context.space, options);
  WordRules rules{
      options.number("share", 0.2, {0, 1, true}, "of the words that may change; one always may")};
  read_mutators(options, "constraint", R"(["typo", "case", "punctuation", "contraction"])",
                context.mode, [&](Options& own, std::unique_ptr<Mutator> mutator) {
                  if (!mutator->reword) return own.reject("name", "is for images");
                  if (fits && mutator->load) mutator->load(own);
                  rules.mutators.emplace_back(plug_in_name(own.resolved()), mutator->reword);
                });
  return std::make_unique<WordShare>(std::move(rules));
}

}  // namespace dxrun
