#pragma once

#include "search/search.hpp"

// attacks/ has the parts that several generators are made of. Each of its routines ends when the
// oracle fires firmly, and leaves that input in `seen`, for its caller to report.
namespace dxrun {

using Floats = std::vector<float>;

// The margin by which one model is still on the wrong side for the oracle to fire.
class MarginObjective {
 public:
  struct Plan {
    int target = 0;
    // By rank at the seed, where 0 is whichever class is nearest. For a value, 0 is up and 1 down.
    std::size_t rival = 0;
    bool apart = false;  // the other models are held back, as it is no use if they follow
  };

  MarginObjective(const Search& search, Plan plan)
      : search_{search}, plan_{plan}, at_seed_{search.seed_scores()[plan.target]} {}

  // Fills the objective, and returns how much it must still rise: below 0 once it is past the goal.
  double objective(std::vector<Term>& terms) const;
  double shortfall() const;
  // What is worth a step, where the goal is reached and the oracle is silent all the same.
  double least_step() const;

  // How many rivals differ.
  static std::size_t rivals(const Search& search, int model);

 private:
  double for_class(std::vector<Term>& terms) const;
  double for_value(std::vector<Term>& terms) const;

  const Search& search_;
  Plan plan_;
  const Scores& at_seed_;
};

// The models, from the least sure of the seed.
std::vector<int> weakest_first(const Search& search);

// The valid input that lies `share` of the way between two others.
void blend(const Search& search, const Floats& from, const Floats& to, float share, Floats& out);

}  // namespace dxrun
