#include "study/training/transfer.hpp"

#include <set>

#include <fmt/format.h>

namespace dxrun {
namespace {

// The fresh seeds get the passes that as many of the arm's own have.
Trial fresh_trial(const Experiment& experiment, const Arm& arm, const RetrainStart& start,
                  const Models& models, const std::string& stage) {
  auto trial = experiment.trial(arm, start.repetition, models);
  trial.varied = Row{{"start", start.name}, {"stage", stage}} + trial.varied;
  trial.seeds = start.fresh_seeds;
  trial.budget = {};
  if (arm.budget.passes != kUnlimited) {
    trial.budget.passes = std::max<std::uint64_t>(
        static_cast<std::uint64_t>(ratio(arm.budget.passes, arm.seeds.count) *
                                   static_cast<double>(trial.seeds->size())),
        trial.least_passes());
  }
  return trial;
}

// A fuzzer gives many from one seed, so each seed's first is taken.
Dataset first_findings(const TrialResult& result, FindingStream& findings) {
  Dataset inputs{result.trial.method.space};
  std::set<std::uint32_t> seeds;
  while (const auto* finding = findings.next()) {
    if (finding->step > 0 && finding->confirmed && seeds.insert(finding->seed).second)
      inputs.add(finding->input, result.trial.data->value(finding->seed));
  }
  return inputs;
}

// What came of one kind of start. A source is an arm or, after the last, the control.
struct Transfer {
  std::span<const Arm> arms;
  std::span<const RetrainStart> starts;
  std::span<const TrialResult> before;  // [start][arm]
  std::span<const TrialResult> after;   // [start][source][arm]
  std::span<const Numbers> accuracies;  // [start][arm][source]
  std::string kind;

  Sample sample(const auto& of) const {
    Sample values;
    for (std::size_t start = 0; start < starts.size(); ++start) {
      if (starts[start].name == kind) values.push_back(of(start));
    }
    return values;
  }
  static double percent_broken(const TrialResult& result) {
    return 100 * ratio(result.yield.seeds_broken, result.tally.open_seeds());
  }
  Sample broken_before(std::size_t arm) const {
    return sample([&](auto start) { return percent_broken(before[(start * arms.size()) + arm]); });
  }
  Sample broken(std::size_t source, std::size_t arm) const {
    return sample([&](auto start) {
      return percent_broken(after[(((start * (arms.size() + 1)) + source) * arms.size()) + arm]);
    });
  }
  Sample accuracy(std::size_t source, std::size_t arm) const {
    return sample([&](auto start) { return accuracies[(start * arms.size()) + arm][source]; });
  }
  Sample gain(std::size_t source, std::size_t arm) const {
    return differences(accuracy(source, arm), accuracy(arms.size(), arm));
  }

  void add_rows(Table& table) const {
    const auto columns = [](const std::string& name, const Sample& values) {
      return with_interval(name, mean(values), confidence_interval(values));
    };
    for (std::size_t arm = 0; arm < arms.size(); ++arm) {
      for (std::size_t source = 0; source <= arms.size(); ++source) {
        table.add(Row{{"start", kind},
                      {"tested_on", arms[arm].name},
                      {"added", source_name(arms, source)},
                      {"accuracy", mean(accuracy(source, arm))}} +
                  columns("gain", gain(source, arm)) +
                  Row{{"broken_before", mean(broken_before(arm))}} +
                  columns("broken", broken(source, arm)));
      }
    }
  }

  // Yan et al. 2020, and Yang et al. 2022.
  void add_claims(std::size_t fuzzer, std::size_t attack, Claims& claims) const {
    const auto subject =
        fmt::format("{} against {}, {} models", arms[fuzzer].name, arms[attack].name, kind);
    const auto budget_of = [&](std::size_t arm) {
      return arms[arm].setting("budget.passes_per_seed");
    };
    claims.add(
        arms[fuzzer],
        {.text =
             "Yan et al.: a coverage-guided fuzzer exposes fewer defects than a gradient attack",
         .subject = subject,
         .effect = "points of the seeds that the attack breaks more, each within its own bound",
         .effects = differences(broken_before(attack), broken_before(fuzzer)),
         .comparable = budget_of(fuzzer) == budget_of(attack) && budget_of(fuzzer) != "none"});
    // An attack that breaks every seed either way cannot tell the two apart.
    const bool is_saturated =
        mean(broken(attack, attack)) == 100 && mean(broken(fuzzer, attack)) == 100;
    claims.add(
        arms[fuzzer],
        {"Yan et al.: retraining on the fuzzer's findings hardens a model less", subject,
         "points of the seeds that a new attack then breaks more",
         is_saturated ? Sample{} : differences(broken(fuzzer, attack), broken(attack, attack))});
    const auto half = sample_over(gain(fuzzer, fuzzer), [](double points) { return points / 2; });
    claims.add(
        arms[fuzzer],
        {"Yan et al.: retraining on the attack's findings does not repair the fuzzer's", subject,
         "half of the gain from the fuzzer's own findings, less that from the attack's",
         differences(half, gain(attack, fuzzer))});
  }
};

}  // namespace

Table transfer_table(StudyContext& context, std::span<const RetrainStart> starts, Claims& claims) {
  const auto& experiment = context.experiment;
  const auto& arms = experiment.arms;
  std::vector<Trial> on_given;
  std::vector<Trial> on_retrained;
  std::vector<std::string> kinds;
  for (const auto& start : starts) {
    if (!contains(kinds, start.name)) kinds.push_back(start.name);
    for (const auto& arm : arms)
      on_given.push_back(fresh_trial(experiment, arm, start, start.models, "held out"));
    for (std::size_t source = 0; source <= arms.size(); ++source) {
      const auto models =
          to_vector(start.epochs[source], [](const Models& all) { return all.back(); });
      for (const auto& arm : arms)
        on_retrained.push_back(
            fresh_trial(experiment, arm, start, models, "after " + source_name(arms, source)));
    }
  }
  const auto before = context.engine.run(std::move(on_given));
  const auto accuracies =
      analyse(context, before, [&](const TrialResult& result, FindingStream& findings) {
        const auto held_out = first_findings(result, findings);
        return sample_over(starts[(result.index - before.front().index) / arms.size()].epochs,
                           [&](const auto& models) {
                             return mean(sample_over(models, [&](const Models& epochs) {
                               return accuracy(context.backend(), epochs.back()->graph, held_out);
                             }));
                           });
      });
  const auto after = context.engine.run(std::move(on_retrained));

  Table table{
      "transfer",
      "Each arm's findings from fresh seeds, after training on each arm's",
      {"accuracy: in percent, on findings that were made against the model before training. "
       "gain: over adding nothing.",
       "broken: percent of the seeds that the arm breaks when it searches the retrained "
       "model anew. Intervals are Student's at 95%."}};
  for (const auto& kind : kinds) {
    const Transfer transfer{arms, starts, before, after, accuracies, kind};
    transfer.add_rows(table);
    for (std::size_t fuzzer = 0; fuzzer < arms.size(); ++fuzzer) {
      for (std::size_t attack = 0; attack < arms.size(); ++attack) {
        if (arms[fuzzer].method.generator->traits.corpus != nullptr && arms[fuzzer].method.guide &&
            contains(std::array{"pgd", "apgd"}, arms[attack].setting("generator.name")))
          transfer.add_claims(fuzzer, attack, claims);
      }
    }
  }
  table.hints = {
      {"keys", "start\ntested_on\nadded"}, {"panels", "start\ntested_on"}, {"best", "accuracy"}};
  return table;
}

}  // namespace dxrun
