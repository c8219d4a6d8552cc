#pragma once

#include "search/fuzzing/mutator_list.hpp"

namespace dxrun {

// DeepHunter's rule for a mutant that still shows what its seed does (Xie et al. 2019). It has one
// transformation at most. Beyond that, under `alpha` of its values differ from the seed,
// transformed alike, or none by `beta` of the range.
struct MutantBound {
  struct Difference {
    std::size_t count = 0;
    int largest = 0;
  };
  struct Mutant {
    Encoded image;
    Encoded reference;  // the seed, and once it is transformed, the seed transformed alike
    bool transformed = false;
    Difference carried;  // from the reference, before that
  };

  static constexpr double kUsualAlpha = 0.02;
  static constexpr double kUsualBeta = 0.2;

  bool is_transformation(Mutator::Kind kind) const {
    return kind == Mutator::Kind::kGeometric ||
           (mode == Mode::kReleased && kind == Mutator::Kind::kUniform);
  }
  // The parent's image after the step, if that is within the bound. The search records which.
  std::optional<Encoded> try_step(Search& search, const MutatorList& mutators, const Mutation& step,
                                  const Mutant& parent) const;
  // Takes a step that is within the bound, and that has given `image`.
  void advance(const Search& search, const MutatorList& mutators, const Mutation& step,
               Encoded image, Mutant& mutant) const;

  Mode mode = Mode::kSound;
  double alpha = kUsualAlpha;
  double beta = kUsualBeta;
};

}  // namespace dxrun
