// The claims of DeepXplore's Tables 6 and 8 to 11. Each is tested only where it is published.
#pragma once

#include "study/outcomes/preset.hpp"

namespace dxrun {

void claim_few_inputs_cover_little(const Outcomes& outcomes, Claims& claims, Table& table);
void claim_full_coverage_is_reached(const Outcomes& outcomes, Claims& claims, Table& table);
// Times from other hardware say only which setting was the fastest and which the slowest.
void claim_fastest_setting(const Outcomes& outcomes, Claims& claims, Table& table);

}  // namespace dxrun
