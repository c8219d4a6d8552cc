#pragma once

#include "backend/backend.hpp"
#include "base/table.hpp"

namespace dxrun {

// How well a model answers: its accuracy, or for a regression its mean squared error beside that of
// always answering the data's mean. Empty where the data has no true answers.
Row quality_of(const Backend& backend, const std::shared_ptr<const Model>& model,
               const Dataset& data);
// What those columns are, for a table's title.
std::string quality_title(const Model& model, const Dataset& data, const std::string& split);

}  // namespace dxrun
