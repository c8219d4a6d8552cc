#pragma once

#include <concepts>
#include <functional>
#include <memory>
#include <span>

#include "base/rng.hpp"

namespace dxrun {

// Adds to `x` the allowed part of `stride` times `gradient`. One walk serves one seed and may keep
// state, such as its place or how far it has gone. It does not round.
//
// A copy goes on from the same state, but shares the random numbers. So two branches of a search
// never repeat each other's draws.
class Walk {
 public:
  using Step = std::function<void(std::span<float> x, std::span<const float> gradient, float stride,
                                  Rng& draws)>;

  Walk() = default;
  Walk(Step step, Rng draws) : step_{std::move(step)}, draws_{std::make_shared<Rng>(draws)} {}
  // From a step that draws nothing.
  template <std::invocable<std::span<float>, std::span<const float>, float> Plain>
    requires(!std::same_as<Plain, Walk>)
  Walk(Plain plain)  // NOLINT(*-explicit-*)
      : Walk{[step = std::move(plain)](std::span<float> x, std::span<const float> gradient,
                                       float stride,
                                       Rng& /*draws*/) mutable { step(x, gradient, stride); },
             Rng{}} {}

  void operator()(std::span<float> x, std::span<const float> gradient, float stride) const {
    step_(x, gradient, stride, *draws_);
    if (after_step_) after_step_(x);
  }

  void after_each_step(std::function<void(std::span<float>)> action) {
    after_step_ = std::move(action);
  }

  // For trying out the step that this walk would take next.
  Walk with_own_draws() const {
    auto copy = *this;
    copy.draws_ = std::make_shared<Rng>(*draws_);
    return copy;
  }

 private:
  Step step_;
  std::shared_ptr<Rng> draws_;
  std::function<void(std::span<float>)> after_step_;
};

}  // namespace dxrun
