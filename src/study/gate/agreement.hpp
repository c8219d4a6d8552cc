#pragma once

#include "search/oracle.hpp"

namespace dxrun {

// How a candidate's class for one input compares with the reference's.
struct Agreement {
  int reference = 0;  // -1 where the scores are not finite
  int candidate = 0;
  int label = -1;
  bool is_near_tie = false;   // each model puts the other's class within the margin of its own
  bool is_confident = false;  // no class is within the margin of the top in both
  bool is_flat = false;       // all of the reference's scores lie within the margin

  static Agreement of(const Scores& reference, const Scores& candidate, int label, float margin);

  bool differs() const { return reference != candidate; }
  bool is_regression() const { return differs() && label >= 0 && reference == label; }
  bool is_improvement() const { return differs() && label >= 0 && candidate == label; }
};

// One candidate's agreements under one condition, by seed.
struct Condition {
  enum class Kind : std::uint8_t { kClean, kCorrupted, kSearch };

  std::string candidate;
  std::string name;
  Kind kind = Kind::kClean;
  std::vector<Agreement> inputs;
};

}  // namespace dxrun
