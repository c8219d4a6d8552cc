#pragma once

#include "study/criteria/guided_runs.hpp"

namespace dxrun {

// The tables of the study `guidance`, from the runs of both its stages.
std::vector<Table> guidance_tables(const Experiment& experiment,
                                   std::span<const GuideFamily> families,
                                   std::span<const GuidedRun> runs, const KeptMutants& kept,
                                   std::size_t suite_size);

}  // namespace dxrun
