// Turns what the engine has seen into the result file's standard tables.
#include <algorithm>
#include <map>

#include "base/text.hpp"
#include "engine/bytes.hpp"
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
                  {"split", trial.split},
                  {"model_rows", join(rows, ",")}} +
              trial.varied);
  }
  return table;
}

Table coverage_table(std::span<const TrialResult> results, const Models& models) {
  const std::vector<std::string> text;
  Table table{
      .columns = {
          {"trial"}, {"model"}, {"criterion", text}, {"suite", text}, {"covered"}, {"total"}}};
  for (const auto& result : results) {
    for (std::size_t model = 0; model < result.coverage.size(); ++model) {
      for (std::size_t measure = 0; measure < result.coverage[model].size(); ++measure) {
        const auto& counts = result.coverage[model][measure];
        for (const auto& [suite, covered] :
             {std::pair{"seeds", counts.seeds}, std::pair{"findings", counts.findings},
              std::pair{"both", counts.both}}) {
          table.add({{"trial", result.index},
                     {"model", row_of(models, result.trial.models[model])},
                     {"criterion", result.trial.measures[measure].label},
                     {"suite", suite},
                     {"covered", covered},
                     {"total", counts.total}});
        }
      }
    }
  }
  return table;
}

}  // namespace

void Engine::record(ResultWriter* writer, const InputSpace& space) const {
  const auto timings = world_.gather(to_bytes(std::vector{timing_}));
  if (writer == nullptr) return;

  const auto models = models_of(results_);
  writer->models(models);
  writer->table("/trials", trials_table(results_, models));
  writer->table("/coverage", coverage_table(results_, models));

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
                 {"covered", point.covered},
                 {"total", result.tally.total}});
    }
  }
  writer->table("/curve", curve);
  Dataset seeds{space.shape};
  std::map<std::pair<const Dataset*, std::uint32_t>, std::size_t> seed_rows;
  writer->findings(findings, outputs, space, [&](const ResultWriter::FindingSink& sink) {
    for (const auto& result : results_) {
      const auto& data = *result.trial.data;
      for_each_finding(result.index, [&](const Finding& finding) {
        const auto [entry, is_new] = seed_rows.try_emplace({&data, finding.seed}, seeds.size());
        if (is_new) seeds.add(data.pixels(finding.seed), data.label(finding.seed));
        sink(result.index, entry->second, finding);
      });
    }
  });
  writer->seeds(seeds);

  Table ranks;
  Timing total;
  for (const auto& message : timings) {
    const auto timing = from_bytes<Timing>(message).front();
    ranks.add({{"search_seconds", timing.search_seconds},
               {"search_cpu_seconds", timing.search_cpu_seconds},
               {"job_seconds", timing.job_seconds},
               {"evaluations", timing.evaluations}});
    total.search_cpu_seconds += timing.search_cpu_seconds;
    total.evaluations += timing.evaluations;
  }
  writer->attributes("/timing", {{"search_seconds", timing_.search_seconds},
                                 {"search_cpu_seconds", total.search_cpu_seconds},
                                 {"evaluations", total.evaluations}});
  writer->table("/timing/ranks", ranks);
}

}  // namespace dxrun
