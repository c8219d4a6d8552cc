#pragma once

#include <cmath>

#include "search/attacks/margin_objective.hpp"

namespace dxrun {

// The Square attack (Andriushchenko et al. 2020), under any constraint. It moves a random square of
// an image, or else some of the elements, and keeps the move if the margin's shortfall falls.
class RandomSearch {
 public:
  // With `wanders` it also keeps a move that changes nothing, which helps where outputs are flat.
  RandomSearch(Search& search, OutputGoal plan, std::size_t attempt, bool wanders);

  // Evaluates the paper's start: one sign for each column and channel.
  Routine start_with_stripes(Floats& seen);
  // Goes on from the input that was evaluated last, if that is better than its own.
  void offer(const Floats& seen);
  // One query, which moves this share of the input. It makes none where it finds no move.
  Routine try_move(double share, Floats& seen);

  const Floats& best() const { return best_; }
  double shortfall() const { return shortfall_; }
  bool is_stuck() const { return stuck_; }

 private:
  void draw_move(double share);
  float draw_stride();

  Search& search_;
  MarginObjective margin_;
  Walk walk_;
  Rng rng_;
  Floats best_ = search_.copy_of_seed();
  double shortfall_ = INFINITY;
  Floats move_ = Floats(best_.size());
  bool wanders_;
  bool stuck_ = false;
};

}  // namespace dxrun
