// Writes what the engine has seen into a result file.
#pragma once

#include "base/bytes.hpp"
#include "base/files.hpp"
#include "base/table.hpp"
#include "engine/engine.hpp"
#include "engine/trial_result.hpp"
#include "store/result_writer.hpp"

namespace dxrun {

// On rank 0: /models, /trials, /coverage, /layers, /guide, /calibration and /curve.
void record_tables(ResultWriter& writer, Engine& engine);

// These two are collective, and only rank 0 passes a writer.
// /findings and /seeds.
void record_findings(ResultWriter* writer, WorkQueue& queue, const Engine& engine,
                     const InputSpace& space, bool with_inputs);
// /timing.
void record_timing(ResultWriter* writer, const Communicator& world, Engine& engine);

// The journal's record of a stage's trials.
Bytes plan_of(std::span<const TrialResult> stage);

// How far each trial in a journal has come. The journal may be in use.
Table unfinished_trials(const fs::path& journal);

}  // namespace dxrun
