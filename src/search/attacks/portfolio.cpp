// A series of attempts, each against one model and one rival class. An attempt begins with strides
// along the gradient. Where those stall, it alternates short descents with random search: a
// hardened model's gradients say little beyond a step, and random squares lead past that.
// The constants were chosen on training images.
#include "search/attacks/portfolio.hpp"

#include <algorithm>
#include <cmath>

#include "search/attacks/random_search.hpp"
#include "search/vectors.hpp"

namespace dxrun {

// A walk from the seed that sizes its own steps, by trying them against the gradient. That needs
// no pass, and no knowledge of the constraint or of the data's scale.
class LineSearch {
 public:
  LineSearch(const Search& search, std::size_t attempt)
      : search_{search}, walk_{search.start_walk(attempt)} {}

  // Takes the shortest step that would raise the objective by `wanted`, were it linear; or else one
  // that gains a good part of what any could. Returns false where none gains anything.
  bool advance(std::span<const float> gradient, double wanted, std::span<float> valid) {
    const auto& space = search_.space();
    std::ranges::copy(gradient, direction_.begin());
    normalise(direction_, space, /*floor=*/1e-30);
    if (!std::isfinite(mean_of(direction_))) return false;
    for (std::size_t i = 0; i < direction_.size(); ++i)
      direction_[i] = momentum_[i] = (kMomentum * momentum_[i]) + direction_[i];

    double most = gain_of(gradient, kLongest);
    for (int place = 1; !(most > 0); ++place) {
      if (place == kPlacesTried || search_.constraint().walks_freely()) return false;
      walk_(x_, direction_, 0);
      most = gain_of(gradient, kLongest);
    }
    const double goal = std::min(kOvershoot * wanted, kShareOfMost * most);
    float low = kShortest;
    float high = kLongest;
    for (int halving = 0; halving < kHalvings; ++halving) {
      const float middle = std::sqrt(low * high);
      (gain_of(gradient, middle) < goal ? low : high) = middle;
    }
    walk_(x_, direction_, high * space.unit);
    space.clip(x_);
    space.make_valid(x_, valid_);
    std::ranges::copy(valid_, valid.begin());
    ++steps_;
    return true;
  }

  int steps() const { return steps_; }

 private:
  static constexpr float kMomentum = 0.5;
  static constexpr double kOvershoot = 1.3;
  static constexpr double kShareOfMost = 0.7;
  // On the declared scale, for a direction whose root mean square is 1.
  static constexpr float kShortest = 0x1p-14F;
  static constexpr float kLongest = 0x1p6F;
  static constexpr int kHalvings = 7;
  // A constraint that moves about may offer nothing at one place.
  static constexpr int kPlacesTried = 20;

  double gain_of(std::span<const float> gradient, float stride) {
    trial_ = x_;
    walk_.with_own_draws()(trial_, direction_, stride * search_.space().unit);
    search_.space().make_valid(trial_, trial_);
    for (std::size_t i = 0; i < trial_.size(); ++i)
      trial_[i] = (trial_[i] - valid_[i]) * gradient[i];
    return sum_of(trial_, std::identity{});
  }

  const Search& search_;
  Walk walk_;
  Floats x_ = search_.copy_of_seed();
  Floats valid_ = x_;
  Floats momentum_ = Floats(x_.size());
  Floats direction_ = Floats(x_.size());
  Floats trial_;
  int steps_ = 0;
};

class Portfolio {
 public:
  Portfolio(Search& search, Floats& seen) : search_{search}, seen_{seen} { seen_ = seed_; }

  Routine run() {
    // Attempts before gradients count as stalled: one for each rival of each model. Where the walk
    // is not free, each has a new place.
    const std::size_t patience =
        search_.constraint().walks_freely()
            ? std::max<std::size_t>(4, search_.models() * MarginObjective::rivals(search_, 0))
            : 16;
    auto targets = weakest_first(search_);
    if (radius_ && targets.size() > 1) co_await rank_by_strides(targets);
    for (std::size_t attempt = 0; !done(); ++attempt) {
      const auto turn = attempt / targets.size();
      const OutputGoal plan{targets[attempt % targets.size()],
                            radius_ ? turn % kRivalsWithinRadius : turn,
                            crossed_together_ && attempt % 2 == 1};
      const MarginObjective margin{search_, plan};
      RandomSearch squares{search_, plan, attempt, /*wanders=*/true};
      has_bisected_ = false;
      if (radius_ && turn > 0 && !crossed_together_) {
        co_await squares.start_with_stripes(seen_);
      } else {
        if (attempt > 0 || seen_ != seed_) co_await search_.evaluate(seen_ = seed_);
        co_await stride(margin, attempt);
        squares.offer(seen_);
      }
      if (!done() && !has_bisected_ && (radius_ || seen_ == seed_ || attempt >= patience))
        co_await refine(margin, squares, turn);
    }
  }

 private:
  // Within a radius, a new start is worth more than a further class.
  static constexpr std::size_t kRivalsWithinRadius = 3;
  static constexpr int kShortDescent = 6;

  // It starts at the best input. While squares add nothing, it goes on from its own unrounded
  // point with shorter steps, which a radius of a few grey levels needs.
  struct Descent {
    Floats x;
    Floats momentum;
    int steps = kShortDescent;
    double reach = 1;  // its first step, as a share of the radius
    bool has_gradient = false;
  };

  bool done() const { return search_.verdict().firm; }

  // Refining costs many strides, so each model first gets those, and the nearest is refined first.
  Routine rank_by_strides(std::vector<int>& targets) {
    std::vector<double> shortfalls(targets.size(), INFINITY);
    for (std::size_t attempt = 0; attempt < kRivalsWithinRadius * targets.size() && !done();
         ++attempt) {
      const int target = targets[attempt % targets.size()];
      const MarginObjective margin{search_, {target, attempt / targets.size()}};
      if (attempt > 0) co_await search_.evaluate(seen_ = seed_);
      co_await stride(margin, attempt);
      shortfalls[target] = std::min(shortfalls[target], margin.shortfall());
    }
    std::ranges::stable_sort(targets, {}, [&](int target) { return shortfalls[target]; });
  }

  Routine stride(const MarginObjective& margin, std::size_t attempt) {
    // It is given up when its pace would take more than so many further steps.
    constexpr double kPatience = 12;
    LineSearch line_search{search_, attempt};
    double before = INFINITY;
    for (int stalls = 0;
         stalls < 2 && !done() && (is_discrete_ || line_search.steps() < kPatience);) {
      const double missing = std::max(margin.objective(objective_), margin.least_step());
      if (is_discrete_ && missing > kPatience * (before - missing)) ++stalls;
      before = std::min(before, missing);
      co_await search_.gradient(objective_, gradient_);
      const Floats inside = seen_;
      if (!line_search.advance(gradient_, missing, seen_)) break;
      co_await search_.evaluate(seen_);
      if (!is_discrete_ || done() || search_.answers() == of_seed_ || crossed_together_) continue;
      co_await bisect(inside);
      break;
    }
  }

  // Where all models have crossed a boundary together: they seldom cross at the same point.
  Routine bisect(const Floats& inside) {
    constexpr int kMostHalvings = 16;
    const Floats outside = seen_;
    float low = 0;
    float high = 1;
    for (int halving = 0; halving < kMostHalvings && !done(); ++halving) {
      const float middle = (low + high) / 2;
      blend(search_, inside, outside, middle, seen_);
      co_await search_.evaluate(seen_);
      (search_.answers() == of_seed_ ? low : high) = middle;
    }
    has_bisected_ = true;
    // Ties are out of reach by bisecting alone where the oracle wants a margin.
    crossed_together_ = search_.oracle().slack() > 0;
  }

  // In cycles, until its pace would take too many more. Later attempts are more patient.
  Routine refine(const MarginObjective& margin, RandomSearch& squares, std::size_t turn) {
    // The first attempt trusts the gradients. A model that withstands it needs the squares.
    const bool is_first = turn == 0;
    const int fewest_queries = is_first ? 2 : 8;
    constexpr int kMostQueries = 32;
    const double patience = 3 * (1 + static_cast<double>(turn));
    double queries = 0;
    constexpr int kCyclesOfFirstDescent = 5;
    double pace = 0;
    Descent descent;
    for (int cycle = 0; !squares.is_stuck(); ++cycle) {
      const double before = squares.shortfall();
      if (radius_) co_await descend(margin, *radius_, squares, descent);
      const double descended = squares.shortfall();
      for (int i = 0; i < queries_per_cycle_ && !done() && squares.shortfall() > 0; ++i) {
        const double root = std::sqrt(1 + (queries++ / 50));
        co_await squares.try_move(0.07 * rng_.uniform(0.4F, 1.8F) / (root * std::sqrt(root)),
                                  seen_);
      }
      const double after = squares.shortfall();
      if (done()) co_return;
      if (after <= 0) {
        seen_ = squares.best();
        if (is_discrete_) co_await bisect(seed_);
        co_return;
      }
      const bool only_descends = is_first && descent.has_gradient && after == descended;
      const bool squares_pay = !only_descends && 10 * (descended - after) >= before - descended;
      queries_per_cycle_ = std::clamp(squares_pay ? 2 * queries_per_cycle_ : queries_per_cycle_ / 2,
                                      fewest_queries, kMostQueries);
      descent.steps = is_first && !squares_pay ? 2 * kShortDescent : kShortDescent;
      if (only_descends) {
        descent.reach = std::max(0.25, descent.reach / 2);
      } else {
        descent = {.steps = descent.steps};
      }
      pace = cycle == 0 ? before - after : (pace + before - after) / 2;
      const int fewest_cycles = only_descends ? kCyclesOfFirstDescent : 2;
      if (cycle + 1 >= fewest_cycles && !(patience * pace > after)) co_return;
    }
  }

  // Projected steps, which shrink to a tenth of the first.
  Routine descend(const MarginObjective& margin, Radius within, RandomSearch& squares,
                  Descent& descent) {
    constexpr float kMomentum = 0.25;
    const auto& space = search_.space();
    const auto walk = search_.start_walk();
    const bool box = within.norm == Norm::kLinf;
    const double radius = within.epsilon * space.unit / (box ? 1 : std::sqrt(seed_.size()));
    auto& x = descent.x;
    auto& momentum = descent.momentum;
    if (x.empty()) {
      x = squares.best();
      momentum.assign(x.size(), 0);
    }
    Floats valid(x.size());
    space.make_valid(x, valid);
    if (seen_ != valid) co_await search_.evaluate(seen_ = valid);
    for (int step = 0; step < descent.steps && !done() && squares.shortfall() > 0; ++step) {
      margin.objective(objective_);
      co_await search_.gradient(objective_, gradient_);
      normalise(gradient_, space, /*floor=*/1e-30);
      descent.has_gradient = norm(gradient_) > 0;
      if (!descent.has_gradient) co_return;
      for (std::size_t i = 0; i < x.size(); ++i)
        gradient_[i] = momentum[i] = (kMomentum * momentum[i]) + gradient_[i];
      if (box) take_signs(gradient_, space);
      const double share = descent.reach * std::lerp(1, 0.1, step / (descent.steps - 1.0));
      walk(x, gradient_, static_cast<float>(radius * share));
      co_await search_.evaluate_valid(x, seen_);
      squares.offer(seen_);
    }
  }

  Search& search_;
  Floats& seen_;
  Floats seed_ = search_.copy_of_seed();
  Floats gradient_ = Floats(seed_.size());
  std::vector<Term> objective_;
  Floats of_seed_ = search_.answers();
  bool is_discrete_ = search_.output().is_discrete();
  std::optional<Radius> radius_ = search_.constraint().radius();
  Rng rng_ = search_.rng("shares");
  bool crossed_together_ = false;
  bool has_bisected_ = false;  // in this attempt
  int queries_per_cycle_ = 16;
};

Routine break_seed(Search& search, Floats& seen) {
  Portfolio portfolio{search, seen};
  co_await portfolio.run();
}

}  // namespace dxrun
