#include "study/outcomes/outcomes.hpp"

#include <algorithm>

namespace dxrun {
namespace {

Row usual_outcomes(const TrialResult& result) {
  Row row{
      {"trial", result.index}, {"arm", result.trial.arm}, {"repetition", result.trial.repetition}};
  for (const auto* name : {"seeds", "already_differ", "found", "confirmed", "seeds_broken",
                           "broken", "l1", "l2", "steps", "passes"})
    row.emplace_back(name, std::ranges::find(quantities(), name, &Quantity::name)->value({result}));
  return row;
}

}  // namespace

std::vector<Part> parts_of(const ArmResults& group, bool by_model) {
  std::vector<Part> parts;
  const auto& models = group.trials.front().trial.models;
  for (std::size_t measure = 0; measure < group.arm.measures.size(); ++measure) {
    const Row keys{{"criterion", group.arm.measures[measure].label}};
    if (!by_model) parts.push_back({measure, std::nullopt, keys});
    for (std::size_t model = 0; by_model && model < models.size(); ++model)
      parts.push_back({measure, model, keys + Row{{"model", models[model]->name}}});
  }
  return parts;
}

Outcomes::Outcomes(StudyContext& context, std::span<const TrialResult> results,
                   std::vector<ArmResults> groups, std::vector<Quantity> wanted,
                   std::vector<std::size_t> baselines)
    : experiment{context.experiment},
      arms{std::move(groups)},
      wanted_{std::move(wanted)},
      baselines_{std::move(baselines)} {
  for (const auto& one : wanted_) {
    if (!one.scan || scanned_.contains(one.scan.get())) continue;
    scanned_[one.scan.get()] =
        analyse(context, results, [&](const TrialResult& result, FindingStream& findings) {
          const auto& arm = arms[result.index / experiment.repetitions].arm;
          return one.need.is_met(arm, result.trial) ? (*one.scan)(context.engine, result, findings)
                                                    : Numbers{};
        });
  }
}

const Quantity& Outcomes::quantity(const std::string& name) const {
  return wanted_.at(std::ranges::find(wanted_, name, &Quantity::name) - wanted_.begin());
}

Sample Outcomes::sample(const std::string& name, const ArmResults& group, const Part& part) const {
  const auto& asked = quantity(name);
  const auto* baseline = part.baseline;
  if (baseline == nullptr && !baselines_.empty())
    baseline = &arms[baselines_[&group - arms.data()]];
  return group.sample([&](const TrialResult& result) {
    if (!asked.need.is_met(group.arm, result.trial)) return kNoValue;
    TrialView view{result, &group.arm, 0, part.model};
    if (asked.kind == Quantity::Kind::kByMeasure) view.measure = part.measure;
    if (baseline != nullptr) view.baseline = &baseline->trials[result.trial.repetition];
    if (asked.scan) view.scanned = scanned_.at(asked.scan.get())[result.index];
    return asked.value(view);
  });
}

Table Outcomes::table() const {
  auto table = outcome_table({});
  for (const auto& group : arms) {
    std::vector<std::pair<std::string, Sample>> columns;
    for (const auto& one : wanted_) {
      if (!one.value || !one.need.is_met(group.arm, group.trials.front().trial)) continue;
      if (one.kind != Quantity::Kind::kByMeasure) {
        columns.emplace_back(one.name, sample(one.name, group));
        continue;
      }
      for (std::size_t m = 0; const auto& measure : group.arm.measures)
        columns.emplace_back(one.name + " " + measure.label, sample(one.name, group, {m++}));
    }
    for (const auto& result : group.trials) {
      Row row;
      for (const auto& [name, values] : columns)
        row.emplace_back(name, values[result.trial.repetition]);
      table.add(usual_outcomes(result) + row);
    }
  }
  return table;
}

Table outcome_table(std::span<const TrialResult> results) {
  Table table{.name = "outcomes",
              .title = "Each trial's outcome",
              .hints = {{"keys", "trial"}, {"detail", 1}}};
  for (const auto& result : results) table.add(usual_outcomes(result));
  return table;
}

}  // namespace dxrun
