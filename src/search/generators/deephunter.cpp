#include <algorithm>

#include "search/fuzzing/mutant_bound.hpp"

namespace dxrun {
namespace {

// The authors' nine transformations, equally likely. Their blur is one of nine, and their noise one
// of three.
constexpr const char* kHunterMutators = R"([
  {name = "translate", weight = 9}, {name = "scale", weight = 9}, {name = "shear", weight = 9},
  {name = "rotate", weight = 9}, {name = "contrast", weight = 9}, {name = "brightness", weight = 9},
  {name = "box_blur", weight = 3}, {name = "gaussian_blur", weight = 3},
  {name = "median_blur", weight = 2}, {name = "bilateral_blur", weight = 1},
  {name = "pixels", weight = 9}, {name = "noise", from = 0.3162, to = 0.3162, weight = 3},
  {name = "salt_and_pepper", weight = 3}, {name = "speckle", from = 1, to = 1, weight = 3}])";

// Xie et al. 2019. A trial first queues its seeds. Each later search mutates one entry.
class DeepHunter final : public Generator {
 public:
  DeepHunter(Options& options, const GeneratorContext& context)
      : mode_{read_mode(options, {"released", "sound"})},
        strategy_{
            options.choice("strategy", "probability",
                           {"probability", "uniform", "tensorfuzz", "deeptest", "random", "seeds"},
                           "how an entry is picked")},
        rules_{read_rules(options)},
        bound_{mode_,
               options.number("alpha", MutantBound::kUsualAlpha, kUnitInterval,
                              "a mutant changes under this share of the values"),
               options.number("beta", MutantBound::kUsualBeta, kUnitInterval,
                              "or each by under this share of the range")},
        target_{read_target(options, context, 0, "the index of the model whose coverage counts")},
        mutators_{options, kHunterMutators, context.space, mode_} {
    if (strategy_ == "seeds") options.declare_idle("where no mutant is queued", "max_entries");
    const auto transforms = [&](std::size_t mutator) { return is_transformation(mutator); };
    if (std::ranges::all_of(indices_below(mutators_.size()), transforms)) {
      for (const auto* key : {"alpha", "beta"})
        options.declare_idle("where all mutators are transformations", key);
    }
    if (strategy_ != "random") options.mark_idle(kWithoutGuide, {"max_entries"});
    traits = {.mode = mode_,
              .handles_seed = true,
              .usual_bound = UsualBound::kOwn,
              .models_per_gradient = 0,
              .tests_one_model = true,
              .sole_model = target_,
              .takes_guidance = true,
              .default_guide_options = toml_table({{"threshold", 0.75}}),
              .corpus = &rules_};
  }

  void fit(Options& options, const ArmContext& arm) override { require_free_walk(options, arm); }

  Routine search(Search& search) const override {
    const auto entry = search.picked_entry();
    return entry ? mutate_entry(search, *entry) : queue_seed(search);
  }

  UnusedMutators unused_mutators(std::span<const MutatorFate> fates) const override {
    return {mutators_.never_within_bound(fates), "generator.alpha or generator.beta"};
  }

 private:
  using Change = CorpusChange::Kind;
  using Mutant = MutantBound::Mutant;

  CorpusRules read_rules(Options& options) const {
    using Pick = CorpusRules::Pick;
    CorpusRules rules{.first_chance = 1, .chance_lost = 0.05F, .least_chance = 0.5F};
    if (mode_ == Mode::kReleased)
      rules = {.first_chance = 0.8F, .chance_lost = 0.2F, .least_chance = 0.2F};
    if (strategy_ == "probability" || strategy_ == "seeds") rules.pick = Pick::kProbability;
    if (strategy_ == "tensorfuzz") rules.pick = Pick::kRecent;
    if (strategy_ == "deeptest") rules.pick = Pick::kNewest;
    rules.picks =
        options.integer_or("auto", "iterations", {}, kAtLeastOne,
                           "entries picked in a trial; 5 a seed, or as the budget allows");
    rules.mutants_per_pick =
        options.integer("mutants", 20, {1, 1e6}, "of each entry that is picked");
    rules.most_mutants = options.integer("max_entries", 100'000, {1, 1e8}, "mutants in the corpus");
    return rules;
  }

  Routine queue_seed(Search& search) const {
    co_await search.evaluate(search.seed());
    if (search.verdict().firm) {
      search.guide().leave_out();
      co_await search.report(0);
      co_return;
    }
    if (!search.can_fire()) co_return;
    search.guide().cover();
    search.guide().change_corpus({Change::kSeed, search.seed_row()});
  }

  Routine mutate_entry(Search& search, std::uint32_t entry) const {
    const int target = search.choose_target(target_);
    auto& guide = search.guide();
    guide.change_corpus({Change::kPick, entry});
    co_await search.evaluate(search.seed());
    auto steps = search.corpus().steps_to(entry);
    const auto seed = search.space().encode(search.seed());
    Mutant parent{seed, seed};
    for (const auto& step : steps)
      bound_.advance(search, mutators_, step, mutators_.apply(search, step, parent.image), parent);

    auto rng = search.rng("mutations");
    std::vector<float> x(seed.size());
    steps.emplace_back();
    for (std::size_t i = 0; i < rules_.mutants_per_pick; ++i) {
      const auto mutant = mutate(search, parent, rng, steps.back());
      if (!mutant) continue;
      search.space().decode(*mutant, x);
      co_await search.evaluate(x);
      if (search.verdict().firm) {
        guide.leave_out();
        co_await search.report_mutant(mutators_.named(steps));
        continue;
      }
      const bool is_new = guide && guide.cover_if_new(target);
      if (strategy_ == "random") {
        guide.change_corpus({Change::kMutant, entry, steps.back()});
      } else if (is_new && strategy_ != "seeds") {
        guide.change_corpus({Change::kMutantIfNew, entry, steps.back()});
      }
      if (is_new) guide.cover();  // in the other models
    }
  }

  bool is_transformation(std::size_t mutator) const {
    return bound_.is_transformation(mutators_.kind(mutator));
  }

  std::optional<Encoded> mutate(Search& search, const Mutant& parent, Rng& rng,
                                Mutation& step) const {
    constexpr int kMostTries = 50;
    for (int tries = 0; tries < kMostTries; ++tries) {
      const auto mutator = mutators_.choose(
          rng, [&](std::size_t index) { return !parent.transformed || !is_transformation(index); });
      if (!mutator) break;
      step = mutators_.draw(*mutator, rng);
      if (auto image = bound_.try_step(search, mutators_, step, parent)) return image;
    }
    return std::nullopt;
  }

  Mode mode_;
  std::string strategy_;
  CorpusRules rules_;
  MutantBound bound_;
  std::optional<std::int64_t> target_;
  MutatorList mutators_;
};

}  // namespace

std::unique_ptr<Generator> make_deephunter(Options& options, const GeneratorContext& context) {
  return std::make_unique<DeepHunter>(options, context);
}

}  // namespace dxrun
