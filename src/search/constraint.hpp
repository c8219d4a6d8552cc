#pragma once

#include <algorithm>
#include <cmath>

#include "config/plug_in.hpp"
#include "data/input_kind.hpp"
#include "search/fuzzing/mutator.hpp"
#include "search/idle.hpp"
#include "search/mode.hpp"
#include "search/walk.hpp"

namespace dxrun {

enum class Norm : std::uint8_t { kL2, kLinf };

struct Radius {
  Norm norm;
  double epsilon;  // on the declared scale
};

// How a text may change.
struct WordRules {
  double share = 0;
  std::vector<std::pair<std::string, Mutator::Reword>> mutators;  // each with its name

  // The words that may change in a text of so many.
  std::size_t most_changed(std::size_t words) const {
    return std::max<std::size_t>(
        static_cast<std::size_t>((share * static_cast<double>(words)) + 1e-9), 1);
  }
};

class Constraint {
 public:
  virtual ~Constraint() = default;

  virtual Walk start(Rng rng) const = 0;
  // Moves `x` to where it and its valid form are allowed, as far as that depends on the seed.
  // Search::start_walk does so after each step.
  virtual void confine(std::span<const float> /*seed*/, std::span<float> /*x*/) const {}
  // Where it only adds one amount to all pixels: the most, in grey levels.
  virtual std::optional<double> largest_shift() const { return std::nullopt; }
  // Where it keeps inputs within a distance of their seed.
  virtual std::optional<Radius> radius() const { return std::nullopt; }
  // Null for any but the constraint on texts.
  virtual const WordRules* word_rules() const { return nullptr; }
  // Whether it allows any move, but for confine().
  virtual bool walks_freely() const { return false; }
  // Those of search/idle.hpp that it brings about.
  virtual Conditions conditions() const { return {}; }
};

struct ConstraintContext {
  InputSpace space;
  Mode mode = Mode::kSound;

  void require_images(Options& options) const {
    takes_only({InputKind::kImage}, space, options,
               space.is_text() ? R"(use "words")" : R"(use "linf" or "features")");
  }
  bool require_numbers(Options& options) const {
    return takes_only_numbers(space, options, R"(use "words")");
  }
};

// For an option that limits the change, to `most` in data units.
inline void require_a_grey_level(Options& options, std::string_view key, const InputSpace& space,
                                 double most) {
  if (most < space.traits().least_change)
    options.reject(key, "is less than one grey level, so nothing could change");
}

// Keeps `x` in range and each element to the changes that its rule allows.
inline void obey_rules(const InputSpace& space, std::span<const float> seed, std::span<float> x) {
  for (std::size_t i = 0; i < x.size(); ++i) x[i] = std::isnan(x[i]) ? seed[i] : x[i];
  // A gap is neither filled nor made, since no distance says how far that would be.
  for (std::size_t i = 0; space.has_gaps && i < x.size(); ++i) {
    if (space.is_gap(i, seed[i]) || space.is_gap(i, x[i])) x[i] = seed[i];
  }
  space.clip(x);
  for (std::size_t i = 0; i < x.size(); ++i) {
    const auto change = space.change(i);
    if (change == Feature::Change::kIncrease) x[i] = std::max(x[i], seed[i]);
    if (change == Feature::Change::kFrozen) x[i] = seed[i];
  }
}

// A constraint whose steps are free.
class FreeWalk : public Constraint {
 public:
  Walk start(Rng /*rng*/) const override {
    return [](std::span<float> x, std::span<const float> gradient, float stride) {
      for (std::size_t i = 0; i < x.size(); ++i) x[i] += stride * gradient[i];
    };
  }
  bool walks_freely() const override { return true; }
};

const Registry<Constraint, ConstraintContext>& constraints();

}  // namespace dxrun
