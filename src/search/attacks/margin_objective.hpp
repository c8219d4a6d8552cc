// attacks/ has the parts that several generators are made of. Each of its routines ends when the
// oracle fires firmly, and leaves that input in `seen`, for its caller to report.
#pragma once

#include "search/search.hpp"

namespace dxrun {

// The margin by which one model is still on the wrong side for the oracle to fire.
class MarginObjective {
 public:
  MarginObjective(const Search& search, OutputGoal goal) : search_{search}, goal_{goal} {}

  // Fills the objective, and returns how much it must still rise: below 0 once it is past the goal.
  double objective(std::vector<Term>& terms) const;
  double shortfall() const;
  // What is worth a step, where the goal is reached and the oracle is silent all the same.
  double least_step() const;

  // How many rivals differ.
  static std::size_t rivals(const Search& search, int model);

 private:
  const Search& search_;
  OutputGoal goal_;
};

// The models, from the least sure of the seed.
std::vector<int> weakest_first(const Search& search);

// The valid input that lies `share` of the way between two others.
void blend(const Search& search, const Floats& from, const Floats& to, float share, Floats& out);

}  // namespace dxrun
