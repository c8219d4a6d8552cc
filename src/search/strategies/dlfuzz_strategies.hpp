#pragma once

#include "search/search.hpp"

namespace dxrun {

// How DLFuzz chooses what to guide a queue entry toward.
class Strategies {
 public:
  struct Choice {
    std::vector<Aim> aims;
    NeuronTerms pushes;  // neurons that are raised or lowered, whatever the guide's items are
  };

  Strategies() = default;
  Strategies(Options& options, const ArmContext& context, Mode mode);

  bool counts_hits() const;
  Choice choose(Search& search, int model, Rng& rng) const;

 private:
  std::size_t goals_ = 0;
  std::vector<std::string> names_;
  double threshold_ = 0;
};

}  // namespace dxrun
