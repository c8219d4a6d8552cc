#pragma once

#include "backend/evaluator.hpp"

namespace dxrun {

// Gives the neurons and gradients of one PyTorch module that runs as it is. `head` runs its
// preprocessing.
std::unique_ptr<Evaluator> make_python_evaluator(std::shared_ptr<const Model> model,
                                                 std::unique_ptr<Evaluator> head);

}  // namespace dxrun
