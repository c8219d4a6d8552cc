// Turns what the engine has seen into the result file's standard tables.
#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include <fmt/format.h>

#include "base/text.hpp"
#include "engine/engine.hpp"

namespace dxrun {
namespace {

Models models_of(std::span<const TrialResult> results) {
  Models all;
  for (const auto& result : results) {
    for (const auto& model : result.trial.models) {
      if (std::ranges::count(all, model) == 0) all.push_back(model);
    }
  }
  return all;
}

std::int64_t row_of(const Models& all, const std::shared_ptr<const Model>& model) {
  return std::ranges::find(all, model) - all.begin();
}

Table trials_table(std::span<const TrialResult> results, const Models& models) {
  Table table;
  for (const auto& result : results) {
    const auto& trial = result.trial;
    const auto& tally = result.tally;
    std::vector<std::string> rows;
    for (const auto& model : trial.models) rows.push_back(std::to_string(row_of(models, model)));
    table.add(Row{{"arm", trial.arm},
                  {"repetition", trial.repetition},
                  {"seeds", tally.seeds},
                  {"already_differ", tally.already_differ},
                  {"found", tally.found},
                  {"confirmed", tally.confirmed},
                  {"steps", tally.steps},
                  {"passes", tally.passes},
                  {"seconds", tally.seconds},
                  {"steps_to_first", tally.steps_to_first},
                  {"seconds_to_first", tally.seconds_to_first},
                  {"split", trial.split},
                  {"seed_list", trial.seed_list()},
                  {"model_rows", join(rows, ",")}} +
              trial.varied);
  }
  return table;
}

// By the definition of the first trial that has the model.
std::vector<std::size_t> neurons_of(std::span<const TrialResult> results, const Models& models) {
  std::vector<std::size_t> counts(models.size());
  for (const auto& result : results) {
    for (const auto& model : result.trial.models) {
      auto& count = counts[row_of(models, model)];
      if (count == 0)
        count = NeuronMap{model->graph, result.trial.method.guide.neurons}.layout.size();
    }
  }
  return counts;
}

Table coverage_table(std::span<const TrialResult> results, const Models& models, bool by_layer) {
  constexpr std::array kSuites{"seeds", "findings", "both", "equal"};
  const std::vector<std::string> text;
  Table table{
      .columns = {
          {"trial"}, {"model"}, {"criterion", text}, {"suite", text}, {"covered"}, {"total"}}};
  for (const auto& column : by_layer ? std::vector<Column>{{"layer", text}}
                                     : std::vector<Column>{{"non_finite"}, {"unscored"}}) {
    table.columns.push_back(column);
  }
  for (const auto& result : results) {
    for (std::size_t index = 0; index < result.coverage.size(); ++index) {
      const auto& model = result.trial.models[index];
      for (const auto& counts : result.coverage[index]) {
        const auto& measure = result.trial.measures[counts.measure];
        for (std::size_t suite = 0; suite < kSuiteKinds && by_layer == (counts.layer >= 0);
             ++suite) {
          if (std::isnan(counts.covered[suite])) continue;
          table.add(Row{{"trial", result.index},
                        {"model", row_of(models, model)},
                        {"criterion", measure.label},
                        {"suite", kSuites[suite]},
                        {"covered", count_cell(counts.covered[suite])},
                        {"total", counts.total}} +
                    (by_layer ? Row{{"layer", NeuronMap{model->graph, measure.yardstick.neurons}
                                                  .sources[counts.layer]
                                                  .name}}
                              : Row{{"non_finite", counts.non_finite[suite]},
                                    {"unscored", counts.unscored[suite]}}));
        }
      }
    }
  }
  return table;
}

Table guide_table(std::span<const TrialResult> results, const Models& models) {
  Table table{.columns = {{"trial"}, {"model"}, {"covered"}, {"total"}}};
  for (const auto& result : results) {
    for (std::size_t model = 0; const auto& score : result.guided) {
      table.add({{"trial", result.index},
                 {"model", row_of(models, result.trial.models[model++])},
                 {"covered", count_cell(score.covered)},
                 {"total", score.total}});
    }
  }
  return table;
}

Table calibration_table(std::span<const TrialResult> results, const Models& models,
                        Calibrations& calibrations) {
  const std::vector<std::string> text;
  Table table{.columns = {{"model"}, {"criterion", text}, {"remark", text}}};
  std::set<std::tuple<const Model*, std::string, std::string>> listed;
  for (const auto& result : results) {
    for (const auto& model : result.trial.models) {
      for (const auto& [label, yardstick, by_layer] : result.trial.measures) {
        const auto remark =
            yardstick->profiled ? calibrations.start(yardstick, model).suite->remark() : "";
        if (remark.empty() || !listed.emplace(model.get(), label, remark).second) continue;
        table.add({{"model", row_of(models, model)}, {"criterion", label}, {"remark", remark}});
      }
    }
  }
  return table;
}

}  // namespace

std::vector<std::string> Engine::warnings() const {
  std::map<std::pair<std::string, std::string>, std::pair<std::uint64_t, std::uint64_t>> counts;
  for (const auto& result : results_) {
    for (std::size_t model = 0; model < result.coverage.size(); ++model) {
      for (std::size_t m = 0; m < result.trial.measures.size(); ++m) {
        auto& [left_out, all] =
            counts[{result.trial.measures[m].label, result.trial.models[model]->name}];
        left_out += result.coverage[model][m].unscored[kSeeds] +
                    result.coverage[model][m].non_finite[kSeeds];
        all += result.tally.seeds;
      }
    }
  }
  std::vector<std::string> lines;
  for (const auto& [subject, count] : counts) {
    if (2 * count.first <= count.second) continue;
    lines.push_back(fmt::format(
        "Under {}, {}% of the seeds cover nothing in {}: they are in no bucket, or not finite.",
        subject.first, 100 * count.first / count.second, subject.second));
  }
  return lines;
}

void Engine::record(ResultWriter& writer, const InputSpace& space, bool with_inputs) {
  const auto models = models_of(results_);
  writer.models(models, neurons_of(results_, models));
  writer.table("/trials", trials_table(results_, models));
  writer.table("/coverage", coverage_table(results_, models, false));
  writer.table("/layers", coverage_table(results_, models, true));
  writer.table("/guide", guide_table(results_, models));
  writer.table("/calibration", calibration_table(results_, models, calibrations_));

  Table curve{.columns = {{"trial"},
                          {"round"},
                          {"seeds"},
                          {"steps"},
                          {"found"},
                          {"confirmed"},
                          {"covered"},
                          {"total"}}};
  std::size_t findings = 0;
  std::size_t outputs = 1;
  for (const auto& result : results_) {
    findings += result.tally.found + result.tally.already_differ;
    outputs = std::max(outputs, result.trial.models.size());
    for (std::size_t round = 0; const auto& point : histories_[result.index].curve) {
      curve.add({{"trial", result.index},
                 {"round", round++},
                 {"seeds", point.seeds},
                 {"steps", point.steps},
                 {"found", point.found},
                 {"confirmed", point.confirmed},
                 {"covered", count_cell(point.covered)},
                 {"total", result.guided_in_all().total}});
    }
  }
  writer.table("/curve", curve);
  Dataset seeds{space};
  std::map<std::pair<const Dataset*, std::uint32_t>, std::size_t> seed_rows;
  writer.findings(findings, outputs, space, with_inputs,
                  [&](const ResultWriter::FindingSink& sink) {
                    for (const auto& result : results_) {
                      const auto& data = *result.trial.data;
                      for_each_finding(result.index, [&](const Finding& finding) {
                        const auto [entry, is_new] =
                            seed_rows.try_emplace({&data, finding.seed}, seed_rows.size());
                        if (is_new && with_inputs)
                          seeds.add(data.encoded(finding.seed), data.value(finding.seed));
                        sink(result.index, entry->second, finding);
                      });
                    }
                  });
  writer.seeds(seeds);
}

}  // namespace dxrun
