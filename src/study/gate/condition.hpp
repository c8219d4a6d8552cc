#pragma once

#include "study/gate/estimates.hpp"
#include "study/gate/limits.hpp"

namespace dxrun {

struct GateCheck {
  std::string name;
  std::string verdict;  // as in study/tables/checks.hpp
  std::string reason;
  std::string advice;  // what to try where it does not pass; may be empty
  Estimate estimate;
  double limit = kNoValue;
};

// One candidate's inputs under one condition, as far as they have been needed, and their checks.
struct Condition {
  enum class Kind : std::uint8_t { kClean, kCorrupted, kSearch };

  std::string name;
  Kind kind = Kind::kClean;
  Agreements inputs;        // distinct, and those for which the reference's output is finite
  std::size_t dropped = 0;  // where it is not
  std::size_t unmoved = 0;  // searches that could not change their seed
  std::vector<GateCheck> checks;
  std::vector<Row> slices;            // that do not pass, the worst first
  std::vector<std::string> too_rare;  // classes and groups, the largest first

  // The worst of its checks', or "skipped" where it shows nothing.
  std::string verdict() const;
  bool is_open() const { return checks.empty() || verdict() == "undecided"; }
};

// Replaces the condition's checks. The trial's models are the reference and the candidate. Each
// interval gets the share of 5% that is left to one of `tests`.
void judge(Condition& condition, const Condition& clean, const Trial& trial,
           const GateLimits& limits, std::size_t tests);

}  // namespace dxrun
