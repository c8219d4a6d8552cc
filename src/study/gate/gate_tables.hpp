#pragma once

#include "study/gate/assessment.hpp"

namespace dxrun {

// The tables gate and gate_checks, and those that explain a verdict where there is one to explain.
// Without `names_inputs`, they give inputs by their rows alone.
std::vector<Table> gate_tables(std::span<const Assessment> candidates, bool names_inputs);

}  // namespace dxrun
