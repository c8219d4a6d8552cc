#pragma once

#include "search/search.hpp"

namespace dxrun {

// A whole search where one amount, up to `reach` grey levels, is added to all pixels. A gradient
// says little on a line, so it tries the shifts where the models look the least sure.
Routine scan_shifts(Search& search, double reach);

}  // namespace dxrun
