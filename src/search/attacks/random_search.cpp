#include "search/attacks/random_search.hpp"

#include "search/constraints/patch.hpp"
#include "search/vectors.hpp"

namespace dxrun {
namespace {

float draw_sign(Rng& rng) { return rng.below(2) == 0 ? -1 : 1; }

}  // namespace

RandomSearch::RandomSearch(Search& search, OutputGoal plan, std::size_t attempt, bool wanders)
    : search_{search},
      margin_{search, plan},
      walk_{search.start_walk(attempt)},
      rng_{search.rng("squares").stream(attempt)},
      wanders_{wanders} {}

// From one side of a box to the other. Without a box the right size is not known, so any is tried.
float RandomSearch::draw_stride() {
  const auto& space = search_.space();
  if (const auto radius = search_.constraint().radius(); radius && radius->norm == Norm::kLinf)
    return static_cast<float>(2 * radius->epsilon * space.unit);
  return std::ldexp(space.traits().large_change, -static_cast<int>(rng_.below(6)));
}

void RandomSearch::draw_move(double share) {
  const auto& space = search_.space();
  const auto shape = space.shape;
  std::ranges::fill(move_, 0.0F);
  if (space.features) {
    for (auto count = std::lround(share * shape.channels); count >= 0; --count) {
      const auto feature = rng_.below(move_.size());
      const auto& rule = (*space.features)[feature];
      if (rule.one_hot >= 0) {
        // It is raised far enough to pass the others, and only lowered where none may be left.
        const float sign = rule.optional ? draw_sign(rng_) : 1;
        move_[feature] = sign * rng_.uniform(2, 4);
      } else if (rule.is_category()) {
        move_[feature] = rng_.uniform(-1, 1) * (rule.high - rule.low);
      } else {
        move_[feature] = draw_sign(rng_) * rule.scale;
      }
    }
    return;
  }
  const auto side = std::clamp<int>(std::lround(std::sqrt(share * shape.height * shape.width)), 1,
                                    std::min(shape.height, shape.width));
  const auto signs = rng_.next();
  Patch{shape, side, side}.anywhere(rng_).for_each(
      [&](std::size_t i) { move_[i] = ((signs >> (i % shape.channels % 64)) & 1U) == 0 ? -1 : 1; });
}

Routine RandomSearch::start_with_stripes(Floats& seen) {
  const auto shape = search_.space().shape;
  const auto line = move_.size() / shape.height;
  for (std::size_t i = 0; i < move_.size(); ++i)
    move_[i] = i < line ? draw_sign(rng_) : move_[i - line];
  to_feature_units(move_, search_.space());
  seen.assign(search_.seed().begin(), search_.seed().end());
  walk_(seen, move_, draw_stride());
  co_await search_.evaluate_valid(seen, seen);
  offer(seen);
}

void RandomSearch::offer(const Floats& seen) {
  if (const double shortfall = margin_.shortfall();
      shortfall < shortfall_ || (wanders_ && shortfall == shortfall_)) {
    shortfall_ = shortfall;
    best_ = seen;
  }
}

Routine RandomSearch::try_move(double share, Floats& seen) {
  constexpr int kMostDraws = 200;
  for (int draws = 0; draws < kMostDraws; ++draws) {
    draw_move(share);
    seen = best_;
    walk_(seen, move_, draw_stride());
    search_.space().make_valid(seen, seen);
    if (seen == best_) continue;
    co_await search_.evaluate(seen);
    offer(seen);
    co_return;
  }
  stuck_ = true;
}

}  // namespace dxrun
