#pragma once

#include "app/commands.hpp"
#include "app/init/draft.hpp"

namespace dxrun {

// Fills in the label column and each model's keys, with their reasons. Returns a sentence for each
// choice that the evidence left open. Throws an InputError.
std::vector<std::string> choose_readings(Draft& draft, const Arguments& arguments,
                                         const SurveyHints& hints);

}  // namespace dxrun
