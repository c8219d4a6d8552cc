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

std::vector<std::string> idle_guides(const Experiment& experiment) {
  const auto is_steered = [](const Arm& arm) {
    const auto& method = arm.method;
    return method.guide && method.generator && method.generator->traits.takes_guidance &&
           method.generator->traits.corpus == nullptr;
  };
  for (const auto& arm : experiment.arms) {
    if (!is_steered(arm) || arm.seeds.count < 2 || arm.seeds.count > arm.round_size) continue;
    const auto differs = [&](const Arm& other) {
      return is_steered(other) && other.setting("guide.name") != arm.setting("guide.name");
    };
    if (std::ranges::any_of(experiment.arms, differs)) {
      return {
          "All seeds fall into one round, so no search sees what another has covered, and the "
          "guides may differ little. Lower round_size."};
    }
  }
  return {};
}

}  // namespace dxrun
