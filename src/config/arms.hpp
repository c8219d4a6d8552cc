#pragma once

#include <string>
#include <vector>

#include "base/error.hpp"
#include "config/value.hpp"

namespace dxrun {

struct ArmDocument {
  std::string name;
  Value document;  // the whole experiment as this arm sees it, without [vary] and [[arms]]
};

struct Grid {
  std::vector<ArmDocument> arms;    // never empty
  std::vector<std::string> varied;  // the paths that [vary] or an arm sets
};

// Crosses [[arms]] with every combination of [vary]. Settings from the command line come last, so
// they pin what they name. Paths under `shared` may not differ between arms.
Grid expand_arms(Value document, const std::vector<Entry>& settings,
                 const std::vector<std::string>& shared, Problems& problems);

// The inverse, for resolved arms: what all arms share, and one [[arms]] entry each for the rest.
// Paths whose defaults differ between arms are added to grid.varied.
Value fold_arms(Grid& grid);

}  // namespace dxrun
