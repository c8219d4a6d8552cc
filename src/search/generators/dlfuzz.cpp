#include <deque>

#include "search/objectives.hpp"
#include "search/strategies/dlfuzz_strategies.hpp"
#include "search/vectors.hpp"

namespace dxrun {
namespace {

// Guo et al. 2018, Algorithm 1. docs/generators.md lists how the two modes differ.
class DlFuzz final : public Generator {
 public:
  DlFuzz(Options& options, const GeneratorContext& context)
      : mode_{read_mode(options, {"released", "sound"})},
        rivals_(options.integer("runners_up", 4, kAtLeastOne, "k: classes behind the top one")),
        rival_weight_(options.number("weight", 0.5, kNonNegative, "w: their weight")),
        steering_{Steering::read(options, "lambda", 0.5, mode_)},
        probabilities_{options.choice("scores", "logits", {"logits", "probabilities"},
                                      "what is ascended") == "probabilities"},
        step_(options.number("step", 0.02, kPositive, "on the declared scale")),
        max_steps_{options.integer("max_steps", 3, kAtLeastOne, "steps for each queue entry")},
        target_{read_target(options, context, 0, "the index of the model under test")},
        least_gain_{
            options.number("min_gain", 0.01, kNonNegative,
                           "the i-th seed's mutant is queued for a gain above this over i")},
        most_distance_{options.number("max_distance", 0.02, kNonNegative,
                                      "if its L2 distance is below this share of the seed's norm")},
        most_entries_{
            options.integer("max_entries", 100, kAtLeastOne, "queue entries for each seed")} {
    options.mark_idle(kWithEdits, {"step", "max_distance"});
    traits = {.mode = mode_,
              .needs_classes = true,
              .usual_bound = UsualBound::kOwn,
              .takes_text = true,
              .tests_one_model = true,
              .sole_model = target_,
              .takes_guidance = true,
              .weighs_guide = true,
              .has_queue = true};
  }

  void fit(Options& options, const ArmContext& arm) override {
    strategies_ = {options, arm, mode_};
    traits.counts_hits = strategies_.counts_hits();
    options.mark_idle(kWithoutGuide,
                      {"neurons", "strategies", "min_gain", "max_distance", "max_entries"});
    if (arm.aims_at_class) options.declare_idle("where the oracle has a class", "runners_up");
  }

  Routine search(Search& search) const override {
    const bool released = mode_ == Mode::kReleased;
    const int target = search.choose_target(target_);
    auto& guide = search.guide();
    if (guide) guide.cover(target);
    auto draws = search.rng("goals");
    std::deque<Entry> queue{{search.copy_of_seed(), search.start_walk()}};
    Entry entry;
    std::vector<float> seen(search.seed().size());
    std::vector<float> gradient(seen.size());
    std::vector<Term> objective;
    std::size_t steps = 0;

    for (std::int64_t taken = 0; !queue.empty() && taken < most_entries_; ++taken) {
      // In the authors' code all entries are one array, so each goes on where the last ended.
      if (!released || taken == 0) entry = std::move(queue.front());
      queue.pop_front();
      if (taken > 0) co_await search.evaluate(view(search, entry, seen));
      const auto classes = weighted_classes(search, target);
      const auto [aims, pushes] = strategies_.choose(search, target, draws);

      for (std::int64_t step = 0; step < max_steps_; ++step) {
        co_await search.revisit(view(search, entry, seen));
        objective.clear();
        for (const auto& one : classes) add_score(search, one, probabilities_, objective);
        guide.steer(aims, steering_, objective);
        guide.push(target, pushes, steering_, objective);
        co_await search.gradient(objective, gradient);
        normalise(gradient, search.space());
        entry.walk(entry.x, gradient, step_ * search.space().unit);
        co_await search.evaluate(view(search, entry, seen));
        ++steps;

        const bool found = search.fires();
        const bool queued = (released || !found) && worth_queueing(search, target, seen);
        if (queued) {
          queue.push_back(released ? Entry{} : entry);
          search.count_queued();
        }
        if (guide && (queued || released)) guide.cover(target);
        if (found) co_await search.report(steps);
        if (found && !released) break;
      }
    }
  }

 private:
  struct Entry {
    std::vector<float> x;
    Walk walk;
  };

  // Fills `seen` with what the models get to see.
  std::span<const float> view(const Search& search, const Entry& entry,
                              std::vector<float>& seen) const {
    seen = entry.x;
    if (mode_ == Mode::kSound) search.space().make_valid(seen, seen);
    return seen;
  }

  // w times the runners-up, less the top class. A chosen class is the only runner-up.
  std::vector<WeightedClass> weighted_classes(const Search& search, int model) const {
    auto ranked = ranked_classes(search.scores()[model]);
    if (const auto aimed = search.aimed_class(model))
      ranked = {best_other(search.scores()[model], *aimed), *aimed};
    std::vector<WeightedClass> classes;
    for (std::size_t i = 0; i <= rivals_ && i < ranked.size(); ++i)
      classes.push_back({model, ranked[i], i == 0 ? -1 : rival_weight_});
    return classes;
  }

  bool worth_queueing(Search& search, int model, std::span<const float> mutant) const {
    return search.guide() &&
           (search.space().is_text() ||
            distance(mutant, search.seed()) < most_distance_ * norm(search.seed())) &&
           search.guide().gain(model) > least_gain_ / static_cast<double>(search.position() + 1);
  }

  Mode mode_;
  std::size_t rivals_;
  float rival_weight_;
  Steering steering_;
  bool probabilities_;
  float step_;
  std::int64_t max_steps_;
  std::optional<std::int64_t> target_;
  Strategies strategies_;
  double least_gain_;
  double most_distance_;
  std::int64_t most_entries_;
};

}  // namespace

std::unique_ptr<Generator> make_dlfuzz(Options& options, const GeneratorContext& context) {
  return std::make_unique<DlFuzz>(options, context);
}

}  // namespace dxrun
