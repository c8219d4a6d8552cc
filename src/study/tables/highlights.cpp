#include <algorithm>
#include <cmath>
#include <map>

#include <fmt/format.h>

#include "base/text.hpp"
#include "model/answer_text.hpp"
#include "study/analysis/suites.hpp"
#include "study/arms/arm_results.hpp"
#include "study/tables/tables.hpp"

namespace dxrun {
namespace {

constexpr std::size_t kRowsPerArm = 3;

// The next finding that counts; null after the last.
using NextFinding = std::function<const Finding*()>;

struct Line {
  std::uint64_t findings = 0;
  std::vector<std::string> cells;
  std::vector<double> numbers;  // of the columns after those
};
using Lines = std::vector<Line>;

Lines most_changed(const Trial& trial, const NextFinding& next) {
  struct Sums {
    double count = 0;
    double from = 0;
    double to = 0;
  };
  struct Moves {
    Sums rises;
    Sums falls;
    std::map<std::pair<float, float>, std::size_t> swaps;  // of a category, which has no mean

    double size() const { return rises.to - rises.from + falls.from - falls.to; }
  };
  const auto& space = trial.method.space;
  std::map<std::size_t, Moves> features;
  while (const auto* finding = next()) {
    const auto from = space.decode(trial.data->encoded(finding->seed));
    const auto to = space.decode(finding->input);
    for (std::size_t i = 0; i < to.size(); ++i) {
      if (from[i] == to[i]) continue;
      const auto& feature = (*space.features)[i];
      if (feature.is_category()) ++features[i].swaps[{from[i], to[i]}];
      auto& sums = to[i] > from[i] ? features[i].rises : features[i].falls;
      sums = {sums.count + 1, sums.from + from[i], sums.to + to[i]};
      // Each change of text has the size 1.
      if (feature.is_text()) sums.to += std::copysign(1.0, to[i] - from[i]) - (to[i] - from[i]);
    }
  }
  std::vector<std::pair<std::size_t, Moves>> ranked{features.begin(), features.end()};
  std::ranges::stable_sort(ranked, std::greater{}, [&](const auto& entry) {
    return entry.second.size() / space.scale(entry.first);
  });
  Lines lines;
  for (const auto& [i, moves] : std::span{ranked}.first(std::min(kRowsPerArm, ranked.size()))) {
    const double count = moves.rises.count + moves.falls.count;
    const auto& usual = moves.rises.count >= moves.falls.count ? moves.rises : moves.falls;
    const auto& feature = (*space.features)[i];
    const auto mean = [&](double sum) {
      return fmt::format("{:.{}g}", feature.origin + (sum / usual.count),
                         feature.needs_doubles ? 15 : 3);
    };
    auto typical = mean(usual.from) + " to " + mean(usual.to);
    if (feature.is_category()) {
      const auto [from, to] = std::ranges::max_element(moves.swaps, {}, [](const auto& one) {
                                return one.second;
                              })->first;
      typical = to_text(feature.value_of(from)) + " to " + to_text(feature.value_of(to));
    }
    lines.push_back({static_cast<std::uint64_t>(count),
                     {feature.name, typical},
                     {moves.size() / count, moves.rises.count}});
  }
  return lines;
}

Lines most_frequent(const NextFinding& next,
                    const std::function<std::vector<std::string>(const Finding&)>& cells_of) {
  std::map<std::vector<std::string>, std::size_t> counts;
  while (const auto* finding = next()) {
    if (const auto cells = cells_of(*finding); !cells.empty()) ++counts[cells];
  }
  std::vector<std::pair<std::vector<std::string>, std::size_t>> ranked{counts.begin(),
                                                                       counts.end()};
  std::ranges::stable_sort(ranked, std::greater{}, [](const auto& entry) { return entry.second; });
  Lines lines;
  for (auto& [cells, count] : std::span{ranked}.first(std::min(kRowsPerArm, ranked.size())))
    lines.push_back({count, cells});
  return lines;
}

Lines commonest_answers(const Trial& trial, const NextFinding& next) {
  return most_frequent(next, [&](const Finding& finding) {
    std::vector<std::string> answers;
    const auto output = trial.models.front()->graph.output();
    const auto size = output.answer_size();
    for (std::size_t model = 0; model < trial.models.size(); ++model)
      answers.push_back(trial.models[model]->name + ": " +
                        answer_text(trial.method.space, output.kind,
                                    std::span{finding.output}.subspan(model * size, size)));
    return std::vector{join(answers, "; ")};
  });
}

Lines first_bad_layers(const Trial& trial, const NextFinding& next) {
  return most_frequent(next, [&](const Finding& finding) {
    return finding.non_finite()
               ? std::vector{trial.models[finding.bad_model]->name, finding.bad_layer}
               : std::vector<std::string>{};
  });
}

struct Highlight {
  Table table;
  std::vector<std::string> columns;
  Lines (*lines)(const Trial&, const NextFinding&);
  bool seeds_too = false;
};

}  // namespace

std::vector<Table> highlights(StudyContext& context, std::span<const TrialResult> results) {
  const auto& space = context.experiment.domain->space;
  std::vector<Highlight> wanted;
  if (space.kind == InputKind::kTable && results.front().trial.method.keeps_inputs) {
    wanted.push_back({{"changed_features",
                       "The features that changed most, in the first repetition",
                       {"By their summed change on the declared scale. Of the findings that "
                        "changed a feature, `rose` raised it. mean_change is the mean size of the "
                        "change, and values are the means in the commoner direction."}},
                      {"feature", "values", "mean_change", "rose"},
                      most_changed});
  }
  if (space.classes && context.experiment.domain->output().is_discrete())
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
  const auto firsts = to_vector(arms, [](const ArmResults& arm) { return arm.trials.front(); });
  std::vector<Table> tables;
  for (auto& highlight : wanted) {
    const auto lines =
        analyse(context, firsts, [&](const TrialResult& result, FindingStream& findings) {
          return highlight.lines(result.trial, [&] {
            const auto* finding = findings.next();
            while (finding != nullptr &&
                   !(finding->confirmed && (finding->step > 0 || highlight.seeds_too)))
              finding = findings.next();
            return finding;
          });
        });
    for (std::size_t arm = 0; arm < arms.size(); ++arm) {
      for (const auto& [count, cells, numbers] : lines[arm]) {
        auto row = arms[arm].label;
        for (std::size_t i = 0; i < cells.size(); ++i)
          row.emplace_back(highlight.columns[i], cells[i]);
        for (auto i = cells.size(); const double number : numbers)
          row.emplace_back(highlight.columns[i++], count_cell(number));
        highlight.table.add(row + Row{{"findings", count}});
      }
    }
    if (highlight.table.rows() > 0) tables.push_back(std::move(highlight.table));
  }
  return tables;
}

}  // namespace dxrun
