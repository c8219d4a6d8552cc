#include <algorithm>

#include "experiment/preflight.hpp"

namespace dxrun {

std::vector<std::string> idle_options(const Options& root, const Arm& arm,
                                      const Experiment& experiment) {
  const auto& method = arm.method;
  if (!method.generator || !method.constraint) return {};
  const auto& generator = method.generator->traits;
  const bool adjusted = experiment.study && experiment.study->adjusts_guides();
  auto holding = generator.conditions;
  std::ranges::copy(method.constraint->conditions(), std::back_inserter(holding));
  for (const auto& [condition, holds] : {
           std::pair{kWithoutGuide, !method.guide},
           std::pair{kWithGuide, static_cast<bool>(method.guide)},
           std::pair{kWithUnitGoals,
                     method.guide && (method.guide->items_are_neurons || method.guide->unit_goals)},
           std::pair{kWithOneModel, experiment.domain->models.size() == 1},
           std::pair{kWithStudyWeights, adjusted},
           std::pair{kWithMatchedRate, adjusted && generator.keeps_mutants()},
           std::pair{kWithoutGradients, generator.models_per_gradient == 0},
           std::pair{kWithoutChanges, !generator.changes_seeds},
           std::pair{kWithoutSteering,
                     !generator.takes_guidance || generator.models_per_gradient == 0},
       }) {
    if (holds) holding.push_back(condition);
  }
  auto notes = root.idle_notes(holding);
  const auto chosen = [&](const std::string& plug_in) {
    return root.has(plug_in) && arm.setting(plug_in + ".name") != "none";
  };
  if (!generator.changes_seeds && chosen("constraint"))
    notes.emplace_back("The constraint has no effect where the generator is \"none\".");
  if (generator.changes_seeds && !generator.takes_guidance && chosen("guide")) {
    notes.push_back("The guide has no effect on the search of \"" + arm.setting("generator.name") +
                    "\"; it only counts what the findings cover.");
  }
  return notes;
}

}  // namespace dxrun
