#pragma once

#include "experiment/experiment.hpp"

namespace dxrun {

// What a user should know before the search. It has a row for each model, with how that does on
// some of the seeds. The title says the same in a sentence, and the notes warn where the search
// would mean little.
Table preflight(const Experiment& experiment, BatcherCache& batchers);

// Empty unless the rounds have too few searches for that many ranks.
std::string idle_ranks_note(const Experiment& experiment, const Backend& backend,
                            std::size_t ranks);

}  // namespace dxrun
