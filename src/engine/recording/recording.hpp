// Writes what the engine has seen into a result file.
#pragma once

#include "engine/engine.hpp"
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

}  // namespace dxrun
