#pragma once

#include <functional>

#include "engine/messages.hpp"

namespace dxrun {

// Collective. Runs independent jobs, each on one rank. `jobs`, their `costs` and `input` are
// needed on rank 0 only, which also gets the results, in no particular order. With `may_stop`,
// a rank that is asked to stop leaves out the rest of its jobs after the first.
std::vector<JobResult> run_jobs(const World& world, std::span<const std::size_t> jobs,
                                std::span<const double> costs,
                                const std::function<Bytes(std::size_t)>& input,
                                const std::function<Bytes(std::size_t, const Bytes&)>& work,
                                bool may_stop = false);

}  // namespace dxrun
