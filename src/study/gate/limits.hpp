#pragma once

#include "base/table.hpp"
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

// In percent; one that is absent is not checked. docs/gate.md gives the reasons for the defaults.
struct GateLimits {
  explicit GateLimits(Options& options);

  std::optional<double> accuracy_loss;
  std::optional<double> regressions;
  std::optional<double> disagreement;
  std::optional<double> confident;
  std::optional<double> one_class;
  std::optional<double> search;
};

// The tables gate, gate_checks and answer.
std::vector<Table> gate_tables(std::span<const Condition> conditions, const GateLimits& limits,
                               const Model& reference, const InputSpace& space, float margin);

}  // namespace dxrun
