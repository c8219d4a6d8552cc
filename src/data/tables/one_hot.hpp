#pragma once

#include "input/dataset.hpp"

namespace dxrun {

// The sets of columns of which exactly one is 1 in every row. They are looked for among neighbours,
// and then among columns whose names start alike. A column that is 0 throughout joins a set that
// lies around it, or that lies beside it and starts as it does.
OneHotGroups find_one_hot_groups(const Dataset& table);

}  // namespace dxrun
