#pragma once

#include "base/bytes.hpp"
#include "base/files.hpp"
#include "base/table.hpp"
#include "engine/trial_result.hpp"

namespace dxrun {

// The journal's record of a stage's trials.
Bytes plan_of(std::span<const TrialResult> stage);

// How far each trial in a journal has come. The journal may be in use.
Table unfinished_trials(const fs::path& journal);

}  // namespace dxrun
