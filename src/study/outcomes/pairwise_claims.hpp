#pragma once

#include "study/outcomes/outcomes.hpp"
#include "study/replication/claims.hpp"

namespace dxrun {

// An arm's baseline is the arm whose setting `key` is `value`, and which agrees with it `within`.
struct Baseline {
  std::string key;
  std::string value;  // empty where arms have no baseline
  std::vector<std::string> within;

  void check(const Experiment& experiment, Options& options) const;
  // For each arm, the index of its baseline.
  std::vector<std::size_t> indices(std::span<const Arm> arms) const;
  bool pairs(const Arm& arm, const Arm& candidate) const;
};

// That one arm does better in a quantity than `factor` times another.
struct PairwiseClaim {
  std::string quantity;
  std::string arm;  // empty for a claim about each arm against its baseline
  std::string against;
  double factor = 1;

  bool involves(const Arm& one) const {
    return arm.empty() || one.name == arm || one.name == against;
  }
  void check(const Experiment& experiment, const Baseline& baseline, Options& options) const;
  void test(const Outcomes& outcomes, const Baseline& baseline, bool at_equal_cost,
            Claims& claims) const;
};

// Reads the option `claims`, which lists either names of quantities or tables.
std::vector<PairwiseClaim> read_claims(Options& options, const std::vector<std::string>& usual);

}  // namespace dxrun
