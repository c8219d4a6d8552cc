#pragma once

#include "base/table.hpp"
#include "study/gate/agreement.hpp"

namespace dxrun {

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
