// The nearest valid input on which the oracle fires. It keeps a direction from the seed that
// averages the gradients, and goes along it as far as Newton's method puts the boundary. Several
// rival classes are tried, and the passes go to those that come nearest.
#include <algorithm>
#include <bit>
#include <cmath>

#include "search/attacks/portfolio.hpp"
#include "search/vectors.hpp"

namespace dxrun {
namespace {

class Approach {
 public:
  Approach(Search& search, Norm norm) : search_{search}, norm_{norm} {}

  Routine run() {
    auto attempts = first_attempts();
    for (auto rounds = std::bit_width(attempts.size()); rounds > 0; --rounds) {
      const auto steps = steps_left() / rounds / attempts.size();
      for (auto& attempt : attempts) co_await advance(attempt, steps);
      if (nearest_.empty() && (rounds <= 2 || attempts.front().steps == 0)) break;
      std::ranges::stable_sort(attempts, {}, &Attempt::promise);
      attempts.resize(std::max<std::size_t>(attempts.size() / 2, 1));
    }
    if (nearest_.empty()) co_await start_from_afar();
    co_await shrink_at_random();
    if (nearest_.empty()) co_return;
    co_await search_.recall(nearest_);
    co_await search_.report(search_.steps());
  }

 private:
  struct Attempt {
    OutputGoal plan;
    Floats x;
    Floats direction;
    float length = 0;  // of the last move along it, in data units
    std::size_t steps = 0;
    double radius = 0;
    double promise = INFINITY;  // the distance at which the oracle would fire
  };

  // A step is an input and its gradient, through two models at most.
  std::uint64_t steps_left() const {
    return search_.passes_left() /
           (search_.input_passes() +
            (search_.output().is_discrete() ? 1 : std::min(search_.models(), 2)));
  }

  std::vector<Attempt> first_attempts() const {
    constexpr std::size_t kStepsPerAttempt = 16;
    const auto targets = weakest_first(search_);
    const auto most = std::min(targets.size() * MarginObjective::rivals(search_, targets.front()),
                               std::size_t{16});
    const auto count = std::clamp<std::size_t>(steps_left() / kStepsPerAttempt, 1, most);
    return to_vector(indices_below(count), [&](std::size_t i) {
      const OutputGoal plan{targets[i % targets.size()], i / targets.size()};
      return Attempt{plan, seed_, Floats(seed_.size()), search_.space().unit / 16};
    });
  }

  // Under L-infinity, L2 decides among equals.
  double distance_of(const Floats& x) const {
    double squares = 0;
    double largest = 0;
    for (std::size_t i = 0; i < x.size(); ++i) {
      const double change = static_cast<float>(search_.space().distance(i, 0, x[i] - seed_[i]));
      squares += change * change;
      largest = std::max(largest, change);
    }
    return norm_ == Norm::kL2 ? std::sqrt(squares) : largest + (1e-9 * std::sqrt(squares));
  }

  Routine consider(const Floats& x) {
    seen_ = x;
    co_await search_.evaluate(seen_);
    keep_if_nearer();
  }

  void keep_if_nearer() {
    if (!search_.verdict().firm || search_.would_be_dropped() ||
        (!nearest_.empty() && distance_of(seen_) >= distance_of(nearest_)))
      return;
    nearest_ = seen_;
  }

  // Returns false where the gradient says nothing.
  bool turn(Attempt& attempt) const {
    constexpr float kStepsToHalveWeight = 8;
    auto pull = gradient_;
    const auto& space = search_.space();
    normalise(pull, space, /*floor=*/1e-30);
    if (!(norm(pull) > 0) || !std::isfinite(norm(pull))) return false;
    const float weight =
        kStepsToHalveWeight / (kStepsToHalveWeight + static_cast<float>(attempt.steps++));
    if (norm_ == Norm::kLinf) take_signs(pull, space);
    for (std::size_t i = 0; i < pull.size(); ++i) {
      auto& value = attempt.direction[i];
      value = norm_ == Norm::kL2
                  ? std::lerp(value, pull[i], weight)
                  : std::clamp(value + (weight * pull[i]), -space.scale(i), space.scale(i));
    }
    return true;
  }

  // Moves to the first place along the direction at which `measure` reaches `goal`, or to the last
  // before it.
  template <class Measure>
  void move(Attempt& attempt, Measure measure, double goal, bool short_of = false) const {
    constexpr int kMostDoublings = 12;
    constexpr int kHalvings = 12;
    const auto reaches = [&](float length) {
      attempt.x = seed_;
      walk_(attempt.x, attempt.direction, length);
      search_.space().make_valid(attempt.x, attempt.x);
      return measure(attempt.x) >= goal;
    };
    float low = attempt.length;
    float high = attempt.length;
    for (int i = 0; i < kMostDoublings && !reaches(high); ++i) low = std::exchange(high, 2 * high);
    for (int i = 0; i < kMostDoublings && reaches(low); ++i) high = std::exchange(low, low / 2);
    for (int i = 0; i < kHalvings; ++i) {
      const float middle = (low + high) / 2;
      (reaches(middle) ? high : low) = middle;
    }
    attempt.length = high;
    reaches(short_of ? low : high);
  }

  // What the change from the seed adds to the objective, were that linear.
  double gain_of(const Floats& x) const {
    Floats gains(x.size());
    for (std::size_t i = 0; i < x.size(); ++i) gains[i] = (x[i] - seed_[i]) * gradient_[i];
    return sum_of(gains, std::identity{});
  }

  Routine advance(Attempt& attempt, std::uint64_t steps) {
    const MarginObjective margin{search_, attempt.plan};
    std::vector<Term> objective;
    if (steps > 0 && seen_ != attempt.x) {
      --steps;
      co_await consider(attempt.x);
    }
    for (; steps > 0; --steps) {
      const double wanted = margin.objective(objective);
      co_await search_.gradient(objective, gradient_);
      if (!turn(attempt)) co_return;
      if (attempt.steps == 1) {
        move(attempt, [&](const Floats& x) { return gain_of(x); }, wanted);
        attempt.radius = distance_of(attempt.x);
      } else {
        // Newton's step toward the boundary, along the line from the seed.
        const double slope = gain_of(attempt.x);
        const double growth =
            slope > 0 ? std::clamp(wanted / slope, -0.3, 0.5) : std::copysign(0.2, wanted);
        attempt.radius *= 1 + growth;
        attempt.promise =
            std::min(attempt.promise, distance_of(attempt.x) *
                                          (1 + (slope > 0 ? std::max(wanted / slope, -0.1) : 1)));
        move(attempt, [&](const Floats& x) { return distance_of(x); }, attempt.radius);
      }
      co_await consider(attempt.x);
    }
  }

  // Where gradients have led to nothing: any finding, and then the boundary on the way to it.
  Routine start_from_afar() {
    constexpr int kHalvings = 10;
    co_await search_.recall(seed_);
    co_await break_seed(search_, seen_);
    keep_if_nearer();
    const auto far = nearest_;
    Floats x(far.size());
    float low = 0;
    float high = 1;
    for (int i = 0; i < kHalvings && !far.empty() && can_evaluate(); ++i) {
      const float middle = (low + high) / 2;
      blend(search_, seed_, far, middle, x);
      co_await consider(x);
      (search_.verdict().firm ? high : low) = middle;
    }
  }

  // Random search on the direction, at a distance just short of the nearest finding's.
  Routine shrink_at_random() {
    constexpr double kShrinking = 0.93;
    constexpr std::size_t kMovesAcross = 16;
    const auto& space = search_.space();
    const MarginObjective margin{search_, {weakest_first(search_).front()}};
    auto rng = search_.rng("shrinking");
    Attempt best{.x = seed_, .direction = Floats(seed_.size()), .length = 1};
    for (double radius = INFINITY; !nearest_.empty() && can_evaluate();) {
      auto next = best;
      if (const double nearest = distance_of(nearest_); nearest < radius) {
        radius = nearest;
        std::ranges::transform(nearest_, seed_, next.direction.begin(), std::minus{});
        best.promise = INFINITY;
      } else {
        const auto size =
            static_cast<float>(norm_ == Norm::kL2 ? radius / std::sqrt(seed_.size()) : radius);
        for (std::size_t count = 0; count <= seed_.size() / kMovesAcross; ++count) {
          const auto i = rng.below(seed_.size());
          const float own = size * space.scale(i);
          next.direction[i] += rng.uniform(-2, 2) * own;
          if (norm_ == Norm::kLinf) next.direction[i] = std::clamp(next.direction[i], -own, own);
        }
      }
      move(
          next, [&](const Floats& x) { return distance_of(x); }, kShrinking * radius,
          /*short_of=*/true);
      if (next.x == seed_) co_return;
      co_await consider(next.x);
      next.promise = margin.shortfall();
      if (next.promise <= best.promise) best = std::move(next);
    }
  }

  bool can_evaluate() const { return search_.passes_left() >= search_.input_passes(); }

  Search& search_;
  Norm norm_;
  Floats seed_ = search_.copy_of_seed();
  Walk walk_ = search_.start_walk();
  Floats gradient_ = Floats(seed_.size());
  Floats seen_ = seed_;  // the last input
  Floats nearest_;
};

class Smallest final : public Generator {
 public:
  explicit Smallest(Options& options)
      : norm_{options.choice("norm", "l2", {"l2", "linf"}, "the distance to the seed") == "l2"
                  ? Norm::kL2
                  : Norm::kLinf} {
    traits = {.usual_bound = UsualBound::kOwn, .usual_passes = 200, .minimised_norm = norm_};
  }

  void fit(Options& options, const ArmContext& arm) override { require_free_walk(options, arm); }

  Routine search(Search& search) const override {
    Approach approach{search, norm_};
    co_await approach.run();
  }

 private:
  Norm norm_;
};

}  // namespace

std::unique_ptr<Generator> make_smallest(Options& options, const GeneratorContext& /*context*/) {
  return std::make_unique<Smallest>(options);
}

}  // namespace dxrun
