#pragma once

#include <functional>
#include <span>

#include "base/rng.hpp"
#include "config/plug_in.hpp"
#include "data/input_space.hpp"
#include "search/mode.hpp"

namespace dxrun {

// Adds to `x` the allowed part of `stride` times `gradient`. One walk serves one seed and may keep
// state, such as its place or how far it has gone. It neither clips nor rounds.
using Walk = std::function<void(std::span<float> x, std::span<const float> gradient, float stride)>;

class Constraint {
 public:
  virtual ~Constraint() = default;
  virtual Walk start(Rng rng) const = 0;
  virtual bool moves_pixels_together() const { return false; }
};

struct ConstraintContext {
  InputSpace space;
  Mode mode = Mode::kSound;
};

const Registry<Constraint, ConstraintContext>& constraints();

}  // namespace dxrun
