// Our own search. It leads the weakest model across a boundary with steps that it sizes itself, and
// where all models cross together, bisects the last step: they seldom cross at the same point.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "search/generators/shifts.hpp"
#include "search/generators/stride.hpp"
#include "search/objectives.hpp"
#include "search/search.hpp"
#include "search/vectors.hpp"

namespace dxrun {
namespace {

using Floats = std::vector<float>;

// The default allowance pays for so many inputs, however much one costs.
constexpr std::size_t kUsualInputs = 100;
constexpr std::size_t kFewestPasses = 300;
constexpr int kMostHalvings = 16;
// An attempt is given up when its pace would take more than so many further steps.
constexpr double kPatience = 12;

// What one attempt pursues.
struct Plan {
  int target = 0;
  std::size_t rival = 0;  // by rank at the seed; or for a value, 0 for up and 1 for down
  bool apart = false;     // the other models are held back, as it is no use if they follow
};

class Pursuit {
 public:
  Pursuit(const Search& search, Plan plan)
      : search_{search}, plan_{plan}, at_seed_{search.seed_scores()[plan.target]} {}

  // Fills the objective, and returns how much it must still rise.
  double objective(std::vector<Term>& terms) const {
    terms.clear();
    return at_seed_.size() == 1 ? for_value(terms) : for_class(terms);
  }

 private:
  double for_class(std::vector<Term>& terms) const {
    const auto ranked = ranked_classes(at_seed_);
    const int label = ranked.front();
    const auto now = ranked_classes(search_.scores()[plan_.target]);
    const int best = now[now.front() == label ? 1 : 0];
    const int rival = plan_.rival == 0 ? best : ranked[1 + (plan_.rival % (ranked.size() - 1))];
    const double wanted = (1.1 * search_.oracle().slack()) + (10 * search_.float_noise());
    double missing = 0;
    for (int model = 0; model < search_.models(); ++model) {
      const auto& logits = search_.scores()[model];
      const float sign = model == plan_.target ? -1 : 1;
      const double short_of = wanted - (sign * (logits[label] - logits[rival]));
      if (model != plan_.target && !(plan_.apart && short_of > 0)) continue;
      terms.push_back({model, search_.graph(model).scores(), label, sign});
      terms.push_back({model, search_.graph(model).scores(), rival, -sign});
      missing += std::max(short_of, 0.0);
    }
    return std::max(missing, 10.0 * search_.float_noise());
  }

  double for_value(std::vector<Term>& terms) const {
    const float sign = plan_.rival % 2 == 0 ? 1 : -1;
    const double own = search_.scores()[plan_.target][0];
    double reference = at_seed_[0];
    terms.push_back({plan_.target, search_.graph(plan_.target).last(), 0, sign});
    if (search_.oracle().compares_models()) {
      const int other = (plan_.target + 1) % search_.models();
      reference = search_.scores()[other][0];
      terms.push_back({other, search_.graph(other).last(), 0, -sign});
    }
    const double slack = search_.oracle().slack();
    return std::max((1.1 * slack) - (sign * (own - reference)), slack / 2);
  }

  const Search& search_;
  Plan plan_;
  const Scores& at_seed_;
};

// The models, from the least sure of the seed.
std::vector<int> weakest_first(const Search& search) {
  std::vector<int> models(search.models());
  std::iota(models.begin(), models.end(), 0);
  std::ranges::stable_sort(models, {}, [&](int model) {
    const auto& logits = search.scores()[model];
    const auto ranked = ranked_classes(logits);
    return logits.size() == 1 ? 0 : logits[ranked[0]] - logits[ranked[1]];
  });
  return models;
}

// Whole numbers are dithered, or all that differ by 1 would change at the same point.
void blend(const Search& search, const Floats& from, const Floats& to, float share, Floats& out) {
  const auto& space = search.space();
  auto dither = search.rng("dither");
  for (std::size_t i = 0; i < out.size(); ++i) {
    const bool whole = from[i] != to[i] && space.is_whole(i);
    out[i] = std::lerp(from[i], to[i], share) + (whole ? dither.uniform(-0.49F, 0.49F) : 0);
  }
  search.constraint().confine(search.seed(), out);
  space.make_valid(out, out);
}

class Auto final : public Generator {
 public:
  Auto(Options& options, const GeneratorContext& context)
      : passes_(options.integer("passes",
                                std::max(kFewestPasses, kUsualInputs * context.input_passes),
                                kAtLeastOne, "the most that it spends on one seed")),
        compares_values_{context.regression && context.models > 1} {}

  std::size_t models_per_gradient(const Constraint& constraint) const override {
    return constraint.largest_shift() ? 0 : (compares_values_ ? 2 : 1);
  }
  Conditions conditions(const Constraint& constraint) const override {
    return constraint.largest_shift() ? Conditions{kWithOwnSteps} : Conditions{};
  }

  Routine search(Search& search) const override {
    search.limit_passes(passes_);
    const auto reach = search.constraint().largest_shift();
    return reach ? scan_shifts(search, *reach) : pursue(search);
  }

 private:
  static Routine pursue(Search& search) {
    co_await search.evaluate(search.seed());
    if (search.verdict().firm) {
      co_await search.report(0);
      co_return;
    }
    const auto targets = weakest_first(search);
    const auto of_seed = search.answers();
    const bool by_class = search.scores().front().size() > 1;
    const Floats seed{search.seed().begin(), search.seed().end()};
    Floats seen(seed.size());
    Floats gradient(seed.size());
    std::vector<Term> objective;
    bool crossed_together = false;
    for (std::size_t attempt = 0;; ++attempt) {
      if (attempt > 0) co_await search.evaluate(seed);
      const Pursuit pursuit{search,
                            {targets[attempt % targets.size()], attempt / targets.size(),
                             crossed_together && attempt % 2 == 1}};
      Strider strider{search, attempt};
      Floats inside = seed;
      double before = INFINITY;
      for (int stalls = 0; stalls < 2;) {
        const double missing = pursuit.objective(objective);
        if (by_class && missing > kPatience * (before - missing)) ++stalls;
        before = std::min(before, missing);
        co_await search.gradient(objective, gradient);
        if (!strider.advance(gradient, missing, seen)) break;
        co_await search.evaluate(seen);
        const auto answers = search.answers();
        if (by_class && !search.verdict().firm && answers != of_seed && !crossed_together) {
          const Floats outside = seen;
          float low = 0;
          float high = 1;
          for (int halving = 0; halving < kMostHalvings && !search.verdict().firm; ++halving) {
            const float middle = (low + high) / 2;
            blend(search, inside, outside, middle, seen);
            co_await search.evaluate(seen);
            (search.answers() == of_seed ? low : high) = middle;
          }
          stalls = 2;
          // Ties are out of reach by bisecting alone where the oracle wants a margin.
          crossed_together = search.oracle().slack() > 0;
        }
        if (search.verdict().firm) {
          co_await search.report(search.steps());
          co_return;
        }
        inside = seen;
        if (!by_class && strider.steps() >= kPatience) break;
      }
    }
  }

  std::uint64_t passes_;
  bool compares_values_;
};

}  // namespace

std::unique_ptr<Generator> make_auto(Options& options, const GeneratorContext& context) {
  return std::make_unique<Auto>(options, context);
}

}  // namespace dxrun
