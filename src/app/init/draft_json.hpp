#pragma once

#include "app/init/draft.hpp"

namespace dxrun {

// For programs: the experiment, its comments, what is in doubt, and what a search must be told.
std::string draft_as_json(const Draft& draft, const std::vector<std::string>& doubts,
                          const std::vector<std::string>& questions);

}  // namespace dxrun
