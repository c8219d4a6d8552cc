#pragma once

#include "search/search.hpp"

namespace dxrun {

// What `auto` does on a text. It reports its finding itself.
Routine edit_seed(Search& search);

}  // namespace dxrun
