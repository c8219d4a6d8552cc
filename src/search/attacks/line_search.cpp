#include "search/attacks/line_search.hpp"

#include <cmath>

#include "search/vectors.hpp"

namespace dxrun {
namespace {

constexpr float kMomentum = 0.5;
constexpr double kOvershoot = 1.3;
constexpr double kShareOfMost = 0.7;
// On the declared scale, for a direction whose root mean square is 1.
constexpr float kShortest = 0x1p-14F;
constexpr float kLongest = 0x1p6F;
constexpr int kHalvings = 7;
// A constraint that moves about may offer nothing at one place.
constexpr int kPlacesTried = 20;

}  // namespace

LineSearch::LineSearch(const Search& search, std::size_t attempt)
    : search_{search},
      walk_{search.start_walk(attempt)},
      x_{search.seed().begin(), search.seed().end()},
      valid_{x_},
      momentum_(x_.size()),
      direction_(x_.size()) {}

double LineSearch::gain_of(std::span<const float> gradient, float stride) {
  trial_ = x_;
  walk_.with_own_draws()(trial_, direction_, stride * search_.space().unit);
  search_.space().make_valid(trial_, trial_);
  for (std::size_t i = 0; i < trial_.size(); ++i) trial_[i] = (trial_[i] - valid_[i]) * gradient[i];
  return sum_of(trial_, std::identity{});
}

bool LineSearch::advance(std::span<const float> gradient, double wanted, std::span<float> valid) {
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

}  // namespace dxrun
