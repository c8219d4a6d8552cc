// The part of a survey that describes the values in a table's columns or a tensor's channels.
#pragma once

#include "data/rows.hpp"
#include "data/survey.hpp"

namespace dxrun {

// Sets the survey's features and one-hot groups. Throws an InputError.
void describe_features(Survey& survey, const Rows& rows, const SurveyHints& hints);
// Sets its axes, and a feature for each channel. Throws an InputError.
void describe_tensors(Survey& survey, const Rows& rows);

}  // namespace dxrun
