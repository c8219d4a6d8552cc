#include "study/analysis/suites.hpp"

#include <set>

#include <fmt/format.h>

namespace dxrun {

std::vector<Finding> budgeted_findings(const TrialResult& result, FindingStream& findings) {
  auto all = findings.take_all();
  std::uint64_t found = 0;
  std::erase_if(all, [&](const Finding& finding) {
    return finding.step > 0 && found++ >= result.trial.budget.findings;
  });
  return all;
}

Dataset generated_inputs(const TrialResult& result, std::span<const Finding> findings) {
  const auto& trial = result.trial;
  if (!trial.method.generator->traits.changes_seeds) {
    return rows_of(*trial.data, std::span{*trial.seeds}.first(result.tally.seeds));
  }
  Dataset inputs{trial.data->space()};
  for (const auto& finding : findings) {
    if (finding.step > 0) inputs.add(finding.input, trial.data->value(finding.seed));
  }
  return inputs;
}

Numbers percent_of_seeds_found(StudyContext& context, std::span<const TrialResult> results) {
  return analyse(context, results, [](const TrialResult& result, FindingStream& findings) {
    std::set<std::uint32_t> seeds;
    while (const auto* finding = findings.next()) {
      if (finding->step > 0) seeds.insert(finding->seed);
    }
    return 100 * ratio(seeds.size(), result.tally.open_seeds());
  });
}

void require_of_arms(const Experiment& experiment, Options& study, const std::string& path,
                     const std::string& need, const std::function<bool(const Arm&)>& test) {
  for (const auto& arm : experiment.arms) {
    if (!arm.method.generator || test(arm)) continue;
    study.problems().add(fmt::format("{}{}: study \"{}\" needs {}", arm.where(path), path,
                                     arm.setting("study.name"), need));
  }
}

void require_images(const Experiment& experiment, Options& study) {
  if (experiment.domain->space.is_table())
    study.reject("name", "needs images, and these inputs are a table");
}

void require_classes(const Experiment& experiment, Options& study) {
  if (experiment.domain->models.front()->graph.regresses())
    study.reject("name", "needs models of classes, and these give values");
}

void require_labels(Experiment& experiment, Options& study) {
  require_classes(experiment, study);
  require_of_arms(experiment, study, "seeds.split", "labels", [&](const Arm& arm) {
    const auto seeds = experiment.domain->splits.load(arm.seeds.split, study.problems());
    return !seeds || seeds->labelled();
  });
}

void require_guide(const Experiment& experiment, Options& study) {
  require_of_arms(experiment, study, "guide.name", "a guide",
                  [](const Arm& arm) { return arm.setting("guide.name") != "none"; });
}

void require_measure(const Experiment& experiment, Options& study) {
  require_of_arms(experiment, study, "measure", "a measure",
                  [](const Arm& arm) { return !arm.measures.empty(); });
}

void require_one_model_to_train(const Experiment& experiment, Options& study) {
  require_of_arms(experiment, study, "models",
                  "the one model to train, the same in all arms, as in models = [0]",
                  [&](const Arm& arm) {
                    return arm.models.size() == 1 && arm.models == experiment.arms.front().models;
                  });
}

TrainingJob job_from_scratch(const Experiment& experiment, const Model& model, const Recipe& recipe,
                             int repetition, const Backend& backend) {
  const auto& data = experiment.domain->splits.at("train");
  const auto rng = experiment.arms.front().rng(repetition).stream("training").stream(model.name);
  TrainingJob job{model, {data, data->size()}, recipe, rng.stream("order"), &backend};
  initialise_weights(job.start.graph, rng.stream("weights"));
  return job;
}

}  // namespace dxrun
