#pragma once

#include "search/attacks/margin_objective.hpp"

namespace dxrun {

// The search of `auto`, once the seed has been evaluated. It goes on until the oracle fires firmly,
// the budget runs out, or nothing can change the seed.
Routine break_seed(Search& search, Floats& seen);

}  // namespace dxrun
