// Checks for Study::prepare. Each records a problem where the experiment does not suit the study.
#pragma once

#include "experiment/study.hpp"

namespace dxrun {

void require_of_arms(const Experiment& experiment, Options& study, const std::string& path,
                     const std::string& need, const std::function<bool(const Arm&)>& test);
void require_same_in_arms(const Experiment& experiment, Options& study,
                          const std::vector<std::string>& paths);
void require_images(const Experiment& experiment, Options& study);
void require_classes(const Experiment& experiment, Options& study);
// The seeds must have labels, and so the models classes.
void require_labels(Experiment& experiment, Options& study);
void require_one_model(const Experiment& experiment, Options& study);
void require_one_model_to_train(const Experiment& experiment, Options& study);
void require_budget(const Experiment& experiment, Options& study);
// The arms must have the same passes, seeds, models, oracle and measures.
void require_equal_cost(Experiment& experiment, Options& study);

}  // namespace dxrun
