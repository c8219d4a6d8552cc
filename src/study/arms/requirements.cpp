#include "study/arms/requirements.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "data/input_kind.hpp"
#include "study/arms/arm_results.hpp"

namespace dxrun {
namespace {

void note_too_few_repetitions(Experiment& experiment) {
  const auto arms = experiment.arms.size();
  if (arms < 2 || experiment.repetitions >= repetitions_needed(1)) return;
  auto note = fmt::format("With {}, no test can reach significance; that needs {}",
                          repetitions_of(experiment), repetitions_needed(1));
  if (arms > 2) {
    note += fmt::format(" for one pair of arms, and up to {} for all pairs",
                        repetitions_needed(arms * (arms - 1) / 2));
  }
  experiment.notes.push_back(note + ".");
}

}  // namespace

void require_of_arms(const Experiment& experiment, Options& study, const std::string& path,
                     const std::string& need, const std::function<bool(const Arm&)>& test) {
  for (const auto& arm : experiment.arms) {
    if (!arm.method.generator || test(arm)) continue;
    study.problems().add("{}{}: study \"{}\" needs {}", arm.where(path), path,
                         arm.setting("study.name"), need);
  }
}

void require_images(const Experiment& experiment, Options& study) {
  takes_only({InputKind::kImage}, experiment.domain->space, study);
}

void require_classes(const Experiment& experiment, Options& study) {
  if (const auto output = experiment.domain->output(); !output.has_classes())
    study.reject("name", "needs models of classes, and these give {}", output.name());
}

void require_labels(Experiment& experiment, Options& study) {
  require_classes(experiment, study);
  require_of_arms(experiment, study, "seeds.split", "labels", [&](const Arm& arm) {
    const auto seeds = experiment.domain->splits.load(arm.seeds.split, study.problems());
    return !seeds || seeds->labelled();
  });
}

void require_same_in_arms(const Experiment& experiment, Options& study,
                          const std::vector<std::string>& paths) {
  for (const auto& path : paths) {
    require_of_arms(experiment, study, path, "it to be the same in all arms", [&](const Arm& arm) {
      return arm.setting(path) == experiment.arms.front().setting(path);
    });
  }
}

void require_one_model(const Experiment& experiment, Options& study) {
  require_of_arms(experiment, study, "models", "exactly one model, as in models = [0]",
                  [](const Arm& arm) { return arm.models.size() == 1; });
}

void require_one_model_to_train(const Experiment& experiment, Options& study) {
  require_of_arms(experiment, study, "models",
                  "the one model to train, the same in all arms, as in models = [0]",
                  [&](const Arm& arm) {
                    return arm.models.size() == 1 && arm.models == experiment.arms.front().models;
                  });
}

void require_budget(const Experiment& experiment, Options& study) {
  require_of_arms(experiment, study, "budget.passes", "a budget, as in budget.passes = 30000",
                  [](const Arm& arm) { return arm.budget.passes != kUnlimited; });
}

void require_equal_cost(Experiment& experiment, Options& study) {
  const auto& first = experiment.arms.front();
  require_budget(experiment, study);
  require_same_in_arms(
      experiment, study,
      {"budget", "oracle", "findings", "seeds", "rng_seed", "measure", "validity.name"});
  require_of_arms(experiment, study, "models", "the same models in all arms",
                  [&](const Arm& arm) { return arm.models == first.models; });
  require_of_arms(experiment, study, "guide.name", "\"none\" where the generator takes no guidance",
                  [](const Arm& arm) {
                    return !arm.method.guide || arm.method.generator->traits.takes_guidance;
                  });
  const auto require_own = [&](const std::string& path, const auto& of) {
    require_of_arms(experiment, study, path, "each measure to have its own, where the arms' differ",
                    [&](const Arm& arm) {
                      return std::ranges::equal(arm.measures, first.measures, {}, of, of) ||
                             arm.setting("measure") != first.setting("measure");
                    });
  };
  require_own("neurons", [](const Measure& measure) { return measure.setup.neurons.text(); });
  require_own("profile", [](const Measure& measure) { return measure.setup.profile; });
  if (std::ranges::any_of(experiment.arms, [&](const Arm& arm) {
        return arm.setting("constraint") != first.setting("constraint");
      })) {
    experiment.notes.emplace_back(
        "The arms' constraints differ, so some may change a seed in ways that others may not.");
  }
  note_too_few_repetitions(experiment);
}

}  // namespace dxrun
