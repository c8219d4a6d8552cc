#include "study/highlights.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include <fmt/format.h>

#include "base/text.hpp"
#include "input/units.hpp"
#include "study/tables.hpp"

namespace dxrun {
namespace {

constexpr std::size_t kRowsPerArm = 3;

using Findings = std::vector<const Finding*>;

// Rows travel as lines of text, which names from users' files must not break.
constexpr char kCellEnd = '\x1f';
constexpr char kRowEnd = '\x1e';

std::string line_of(std::vector<std::string> cells) {
  for (auto& cell : cells)
    std::erase_if(cell, [](char c) { return c == kCellEnd || c == kRowEnd; });
  return join(cells, {&kCellEnd, 1}) + kRowEnd;
}

std::string most_changed(const Trial& trial, const Findings& findings) {
  struct Sums {
    double size = 0;
    double count = 0;
    double from = 0;
    double to = 0;
  };
  const auto& space = trial.method.space;
  std::map<std::size_t, Sums> features;
  for (const auto* finding : findings) {
    const auto from = space.decode(trial.data->encoded(finding->seed));
    const auto to = space.decode(finding->input);
    for (std::size_t i = 0; i < to.size(); ++i) {
      if (from[i] == to[i]) continue;
      auto& sums = features[i];
      sums = {sums.size + (std::abs(to[i] - from[i]) / space.scale(i)), sums.count + 1,
              sums.from + from[i], sums.to + to[i]};
    }
  }
  std::vector<std::pair<std::size_t, Sums>> ranked{features.begin(), features.end()};
  std::ranges::stable_sort(ranked, std::greater{},
                           [](const auto& entry) { return entry.second.size; });
  std::string lines;
  for (const auto& [i, sums] : std::span{ranked}.first(std::min(kRowsPerArm, ranked.size()))) {
    lines +=
        line_of({fmt::format("{}", sums.count), (*space.features)[i].name,
                 fmt::format("{:.3g} to {:.3g}", sums.from / sums.count, sums.to / sums.count)});
  }
  return lines;
}

std::string most_frequent(const Findings& findings,
                          const std::function<std::vector<std::string>(const Finding&)>& cells_of) {
  std::map<std::vector<std::string>, std::size_t> counts;
  for (const auto* finding : findings) {
    if (const auto cells = cells_of(*finding); !cells.empty()) ++counts[cells];
  }
  std::vector<std::pair<std::vector<std::string>, std::size_t>> ranked{counts.begin(),
                                                                       counts.end()};
  std::ranges::stable_sort(ranked, std::greater{}, [](const auto& entry) { return entry.second; });
  std::string lines;
  for (auto& [cells, count] : std::span{ranked}.first(std::min(kRowsPerArm, ranked.size()))) {
    cells.insert(cells.begin(), std::to_string(count));
    lines += line_of(cells);
  }
  return lines;
}

std::string commonest_answers(const Trial& trial, const Findings& findings) {
  return most_frequent(findings, [&](const Finding& finding) {
    std::vector<std::string> answers;
    for (std::size_t model = 0; model < finding.output.size(); ++model)
      answers.push_back(trial.models[model]->name + ": " +
                        answer_text(trial.method.space, finding.output[model]));
    return std::vector{join(answers, "; ")};
  });
}

std::string first_bad_layers(const Trial& trial, const Findings& findings) {
  return most_frequent(findings, [&](const Finding& finding) {
    return finding.non_finite()
               ? std::vector{trial.models[finding.bad_model]->name, finding.bad_layer}
               : std::vector<std::string>{};
  });
}

struct Highlight {
  Table table;
  std::vector<std::string> columns;
  std::string (*lines)(const Trial&, const Findings&);
  bool seeds_too = false;
};

}  // namespace

std::vector<Table> highlights(StudyContext& context, std::span<const TrialResult> results) {
  const auto& space = context.experiment.domain->space();
  std::vector<Highlight> wanted;
  if (space.is_table() && results.front().trial.needs_inputs) {
    wanted.push_back({{"changed_features",
                       "The features that changed most, in the first repetition",
                       {"By their summed change on the declared scale. The values are means over "
                        "the findings that changed them."}},
                      {"feature", "values"},
                      most_changed});
  }
  if (space.classes)
    wanted.push_back({{"answers", "The commonest answers, in the first repetition"},
                      {"answers"},
                      commonest_answers});
  if (std::ranges::any_of(results,
                          [](const auto& result) { return result.tally.non_finite > 0; })) {
    wanted.push_back({{"non_finite", "Where NaN or infinity first shows, in the first repetition"},
                      {"model", "layer"},
                      first_bad_layers,
                      true});
  }
  const auto arms = by_arm(context.experiment, results, {"generator.mode", "generator.target"});
  std::vector<Job> jobs;
  for (std::size_t job = 0; job < wanted.size() * arms.size(); ++job)
    jobs.push_back({1, {arms[job % arms.size()].trials.front().index}});
  const auto lines =
      context.engine.map("summing up", jobs, [&](std::size_t job, std::span<const Finding> all) {
        const auto& highlight = wanted[job / arms.size()];
        Findings findings;
        for (const auto& finding : all) {
          if (finding.confirmed && (finding.step > 0 || highlight.seeds_too))
            findings.push_back(&finding);
        }
        return highlight.lines(arms[job % arms.size()].trials.front().trial, findings);
      });
  for (std::size_t job = 0; job < jobs.size(); ++job) {
    auto& highlight = wanted[job / arms.size()];
    for (const auto& line : split(lines[job], kRowEnd)) {
      if (line.empty()) continue;
      const auto cells = split(line, kCellEnd);
      auto row = arms[job % arms.size()].label;
      for (std::size_t i = 1; i < cells.size(); ++i)
        row.emplace_back(highlight.columns[i - 1], cells[i]);
      highlight.table.add(row + Row{{"findings", std::stoll(cells.front())}});
    }
  }
  std::vector<Table> tables;
  for (auto& highlight : wanted) {
    if (highlight.table.rows() > 0) tables.push_back(std::move(highlight.table));
  }
  return tables;
}

}  // namespace dxrun
