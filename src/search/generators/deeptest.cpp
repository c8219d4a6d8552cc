#include <deque>

#include <fmt/format.h>

#include "search/fuzzing/mutant_bound.hpp"

namespace dxrun {
namespace {

// The authors' seven transformations, equally likely. Their blur is one of ten, and their
// translations are for frames 640 wide.
std::string deeptest_mutators(Shape shape) {
  const int reach = std::max(1, (50 * shape.width + 320) / 640);
  return fmt::format(R"([
    {{name = "translate", from = -{0}, to = {0}, weight = 10}},
    {{name = "scale", from = 0.5, to = 1.9, weight = 10}},
    {{name = "shear", from = -0.5, to = 0.4, weight = 10}},
    {{name = "rotate", from = -30, to = 29, weight = 10}},
    {{name = "contrast", from = 0.1, to = 1.9, weight = 10}},
    {{name = "brightness", from = -21, to = 20, weight = 10}},
    {{name = "box_blur", to = 6, weight = 4}}, {{name = "gaussian_blur", weight = 3}},
    {{name = "median_blur", weight = 2}}, {{name = "bilateral_blur", from = 9, deviation = 75}}])",
                     reach);
}

// The values of their sweep.
std::string swept_mutators(Shape shape) {
  const int step = std::max(1, (10 * shape.width + 320) / 640);
  return fmt::format(R"([
    {{name = "translate", from = {0}, to = {1}, step = {0}}},
    {{name = "scale", from = 1.5, to = 6, step = 0.5}},
    {{name = "shear", from = 0.1, to = 1, step = 0.1}},
    {{name = "rotate", from = 3, to = 30, step = 3}},
    {{name = "contrast", from = 1.2, to = 3, step = 0.2}},
    {{name = "brightness", from = 10, to = 100, step = 10}},
    {{name = "box_blur", to = 6}}, "gaussian_blur", "median_blur",
    {{name = "bilateral_blur", from = 9, deviation = 75}}])",
                     step, std::max(1, 100 * shape.width / 640 / step) * step);
}

// Tian et al. 2018: pairs of transformations, kept on a stack where they add coverage.
class DeepTest final : public Generator {
 public:
  DeepTest(Options& options, const GeneratorContext& context)
      : sweeps_{options.choice("strategy", "guided", {"guided", "sweep"},
                               "sweep applies each mutator at each value to the seed, once") ==
                "sweep"},
        tries_{options.integer("tries", 10, kAtLeastOne,
                               "in a row that add nothing, before an image is dropped")},
        bound_{read_bound(options)},
        target_{read_target(options, context, 0, "the index of the model whose coverage counts")},
        mutators_{options,
                  (sweeps_ && !bound_ ? swept_mutators : deeptest_mutators)(context.space.shape),
                  context.space, Mode::kSound} {
    if (sweeps_) options.declare_idle("in a sweep", "tries");
    traits = {.usual_bound = UsualBound::kOwn,
              .models_per_gradient = 0,
              .tests_one_model = true,
              .sole_model = target_,
              .takes_guidance = true,
              .default_guide_options = toml_table({{"threshold", 0.2}}),
              .usual_passes = 300};
    if (!bound_) {
      traits.caveat =
          "With beta = \"none\", a finding of deeptest may no longer show its seed's class. Look "
          "at "
          "the findings.";
    }
  }

  void fit(Options& options, const ArmContext& arm) override {
    require_free_walk(options, arm);
    if (!sweeps_ && arm.guide != nullptr && arm.guide->always_grows)
      options.declare_idle("where every input adds coverage", "tries");
  }

  Routine search(Search& search) const override {
    const int target = search.choose_target(target_);
    if (search.guide()) search.guide().cover(target);
    return sweeps_ ? sweep(search, target) : grow_stack(search, target);
  }

  UnusedMutators unused_mutators(std::span<const MutatorFate> fates) const override {
    return {mutators_.never_within_bound(fates), "generator.beta"};
  }

 private:
  struct Entry {
    MutantBound::Mutant mutant;
    std::vector<Mutation> steps;
  };

  static std::optional<MutantBound> read_bound(Options& options) {
    const auto beta = options.number_or(
        "none", "beta", MutantBound::kUsualBeta, kUnitInterval,
        "beyond one transformation, a mutant changes each value by under this share of the range");
    return beta ? std::optional{MutantBound{.beta = *beta}} : std::nullopt;
  }

  static Entry first_entry(const Search& search) {
    const auto seed = search.space().encode(search.seed());
    return {{seed, seed}};
  }

  // A step that would leave the bound is left out.
  void take_step(Search& search, const Mutation& step, Entry& entry) const {
    if (!bound_) {
      entry.mutant.image = mutators_.apply(search, step, entry.mutant.image);
    } else if (auto image = bound_->try_step(search, mutators_, step, entry.mutant)) {
      bound_->advance(search, mutators_, step, std::move(*image), entry.mutant);
    } else {
      return;
    }
    entry.steps.push_back(step);
  }

  Routine sweep(Search& search, int target) const {
    auto rng = search.rng("mutations");
    const auto seed = first_entry(search);
    for (const auto& mutation : mutators_.all(rng)) {
      auto entry = seed;
      take_step(search, mutation, entry);
      if (entry.steps.empty()) continue;
      const auto x = search.space().decode(entry.mutant.image);
      co_await search.evaluate(x);
      if (search.guide()) search.guide().cover_if_new(target);
      if (search.verdict().firm) co_await search.report_mutant(mutators_.named({&mutation, 1}));
    }
  }

  Routine grow_stack(Search& search, int target) const {
    constexpr std::size_t kMostSteps = 64;  // which bounds the stack
    constexpr int kMostDraws = 50;          // of a pair, until one of its steps is within the bound
    auto& guide = search.guide();
    auto rng = search.rng("mutations");
    std::vector<Entry> stack{first_entry(search)};
    std::deque<std::uint32_t> helpful;  // mutators that have added coverage
    std::vector<float> x(search.seed().size());
    for (std::int64_t failures = 0; !stack.empty();) {
      auto entry = stack.back();
      const auto depth = entry.steps.size();
      std::vector<std::uint32_t> pair;
      for (int draws = 0; draws < kMostDraws && entry.steps.size() == depth; ++draws) {
        pair = draw_pair(helpful, rng);
        for (const auto mutator : pair) take_step(search, mutators_.draw(mutator, rng), entry);
      }
      bool is_new = false;
      if (entry.steps.size() > depth) {
        search.space().decode(entry.mutant.image, x);
        co_await search.evaluate(x);
        is_new = guide && guide.cover_if_new(target);
        if (search.verdict().firm) co_await search.report_mutant(mutators_.named(entry.steps));
      }
      if (is_new && entry.steps.size() + 2 <= kMostSteps) {
        std::ranges::copy(pair, std::back_inserter(helpful));
        stack.push_back(std::move(entry));
        failures = 0;
      } else if (++failures == tries_) {
        stack.pop_back();
        failures = 0;
      }
    }
  }

  std::vector<std::uint32_t> draw_pair(std::deque<std::uint32_t>& helpful, Rng& rng) const {
    std::vector pair{mutators_.choose(rng, [](std::size_t) { return true; }).value_or(0)};
    if (const auto second = mutators_.choose(rng, [&](std::size_t i) { return i != pair.front(); }))
      pair.push_back(*second);
    if (helpful.empty()) return pair;
    pair.front() = helpful.front();
    helpful.pop_front();
    return pair;
  }

  bool sweeps_;
  std::int64_t tries_;
  std::optional<MutantBound> bound_;
  std::optional<std::int64_t> target_;
  MutatorList mutators_;
};

}  // namespace

std::unique_ptr<Generator> make_deeptest(Options& options, const GeneratorContext& context) {
  return std::make_unique<DeepTest>(options, context);
}

}  // namespace dxrun
