#pragma once

#include "config/python_object.hpp"
#include "experiment/trainer.hpp"

namespace dxrun {

// Has a Python class train the user's own copy of a model. Returns the class that it gives each of
// `tests`, before training and after each epoch. Throws an InputError where that copy does not
// start as the job's model.
std::vector<std::vector<int>> train_in_python(const PythonObject& trainer, const TrainingJob& job,
                                              const Dataset& tests);

}  // namespace dxrun
