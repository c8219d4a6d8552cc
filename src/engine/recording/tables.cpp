// Turns what the engine has seen into the result file's standard tables.
#include <algorithm>
#include <cmath>
#include <set>

#include "base/huge_pages.hpp"
#include "base/text.hpp"
#include "engine/recording/recording.hpp"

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

// Integers, unless one of them is not whole.
Column counts_column(const std::string& name, std::vector<double> counts) {
  if (std::ranges::any_of(counts, [](double count) { return count_cell(count).index() != 0; }))
    return {name, std::move(counts)};
  return {name, std::vector<std::int64_t>{counts.begin(), counts.end()}};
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
                  {"valid", tally.valid},
                  {"already_wrong", count_cell(result.already_wrong())},
                  {"non_finite", tally.non_finite},
                  {"steps", tally.steps},
                  {"passes", tally.passes},
                  {"seconds", tally.seconds},
                  {"steps_to_first", tally.steps_to_first},
                  {"seconds_to_first", tally.seconds_to_first},
                  {"picks", tally.picks},
                  {"queued", tally.queued},
                  {"of_chosen_class", tally.of_chosen_class},
                  {"set_aside", tally.set_aside},
                  {"blank", tally.blank},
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

// Column by column, since a comparison has over a hundred thousand rows.
Table coverage_table(std::span<const TrialResult> results, const Models& models, bool by_layer) {
  constexpr std::array kSuites{"seeds", "findings", "both", "equal"};
  std::vector<std::int64_t> trials, rows, totals, non_finite, unscored;
  std::vector<std::string> criteria, suites, layers;
  std::vector<double> covered;
  // Growing them would take longer than filling them.
  std::size_t most = 0;
  for (const auto& result : results) {
    for (const auto& of_model : result.coverage)
      most += by_layer ? 0 : of_model.size() * kSuiteKinds;
  }
  [&](auto&... columns) { (reserve_in_huge_pages(columns, most), ...); }(
      trials, rows, totals, non_finite, unscored, criteria, suites, covered);
  for (const auto& result : results) {
    for (std::size_t index = 0; index < result.coverage.size(); ++index) {
      const auto& model = result.trial.models[index];
      for (const auto& counts : result.coverage[index]) {
        const auto& measure = result.trial.measuring.measures[counts.measure];
        for (std::size_t suite = 0; suite < kSuiteKinds && by_layer == (counts.layer >= 0);
             ++suite) {
          if (std::isnan(counts.covered[suite])) continue;
          trials.push_back(result.index);
          rows.push_back(row_of(models, model));
          criteria.push_back(measure.label);
          suites.emplace_back(kSuites[suite]);
          covered.push_back(counts.covered[suite]);
          totals.push_back(counts.total);
          non_finite.push_back(counts.non_finite[suite]);
          unscored.push_back(counts.unscored[suite]);
          if (by_layer)
            layers.push_back(
                NeuronMap{model->graph, measure.setup.neurons}.sources[counts.layer].name);
        }
      }
    }
  }
  Table table;
  const auto add = [&](const char* name, auto& values) {
    table.columns.push_back({name, std::move(values)});
  };
  add("trial", trials);
  add("model", rows);
  add("criterion", criteria);
  add("suite", suites);
  table.columns.push_back(counts_column("covered", std::move(covered)));
  add("total", totals);
  if (by_layer) {
    add("layer", layers);
  } else {
    add("non_finite", non_finite);
    add("unscored", unscored);
  }
  return table;
}

Table curve_table(std::span<const TrialResult> results, const TrialLog& trial_log) {
  std::vector<std::int64_t> trials, rounds, seeds, steps, found, confirmed, totals;
  std::vector<double> covered;
  for (const auto& result : results) {
    for (std::int64_t round = 0; const auto& point : trial_log[result.index].curve) {
      trials.push_back(result.index);
      rounds.push_back(round++);
      seeds.push_back(point.seeds);
      steps.push_back(point.steps);
      found.push_back(point.found);
      confirmed.push_back(point.confirmed);
      covered.push_back(point.covered);
      totals.push_back(result.guided_in_all().total);
    }
  }
  return {.columns = {{"trial", trials},
                      {"round", rounds},
                      {"seeds", seeds},
                      {"steps", steps},
                      {"found", found},
                      {"confirmed", confirmed},
                      counts_column("covered", covered),
                      {"total", totals}}};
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
      for (const auto& [label, setup, by_layer] : result.trial.measuring.measures) {
        if (!setup->profiled) continue;
        const auto remark = calibrations.blank(setup, model).suite->remark();
        if (remark.empty() || !listed.emplace(model.get(), label, remark).second) continue;
        table.add({{"model", row_of(models, model)}, {"criterion", label}, {"remark", remark}});
      }
    }
  }
  return table;
}

}  // namespace

void record_tables(ResultWriter& writer, Engine& engine) {
  const auto results = engine.results();
  const auto models = models_of(results);
  writer.models(models, neurons_of(results, models));
  writer.table("/trials", trials_table(results, models));
  writer.table("/coverage", coverage_table(results, models, false));
  writer.table("/layers", coverage_table(results, models, true));
  writer.table("/guide", guide_table(results, models));
  writer.table("/calibration", calibration_table(results, models, engine.calibrations()));
  writer.table("/curve", curve_table(results, engine.log()));
}

}  // namespace dxrun
