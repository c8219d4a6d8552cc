#include "study/outcomes/yield.hpp"

#include <bit>
#include <cmath>
#include <map>
#include <set>

#include "search/vectors.hpp"
#include "study/analysis/statistics.hpp"
#include "study/analysis/suites.hpp"

namespace dxrun {
namespace {

using Next = std::function<Finding()>;

std::size_t count_faults(BatcherCache& batchers, const Trial& trial, std::size_t count,
                         const Next& next) {
  std::set<std::tuple<std::size_t, int, int>> faults;
  std::vector<Scores> of_seed;
  std::vector<Scores> of_finding;
  Finding finding;
  evaluate_all(
      batchers.batcher(trial.models).evaluator(), trial.models, 2 * count,
      [&](std::size_t i, std::span<float> input) {
        if (i % 2 == 1) return trial.method.space.decode(finding.input, input);
        finding = next();
        trial.data->read(finding.seed, input);
      },
      [&](std::size_t i, const Reader& reader) {
        reader.scores(i % 2 == 0 ? of_seed : of_finding);
        for (std::size_t model = 0; i % 2 == 1 && model < of_seed.size(); ++model) {
          const int from = predicted_class(of_seed[model]);
          const int to = predicted_class(of_finding[model]);
          if (from != to) faults.emplace(model, from, to);
        }
      });
  return faults.size();
}

double balance_of(const Trial& trial, const std::set<std::uint32_t>& seeds) {
  std::map<int, double> by_label;
  for (const auto seed : seeds) ++by_label[trial.data->label(seed)];
  double entropy = seeds.empty() || by_label.contains(-1) ? kNoValue : 0;
  for (const auto& [label, count] : by_label)
    entropy -= ratio(count, seeds.size()) * std::log(ratio(count, seeds.size()));
  const auto& graph = trial.models.front()->graph;
  return entropy / std::log(graph[graph.scores()].shape.channels);
}

Yield sum_up(BatcherCache& batchers, const TrialResult& result, FindingStream& findings,
             bool confirmed_only) {
  const auto& trial = result.trial;
  std::set<std::uint32_t> seeds;
  Sample l1;
  Sample l2;
  Sample relative;
  std::vector<float> seed(trial.data->shape().size());
  const auto count = confirmed_only ? result.tally.confirmed : result.tally.found;
  const auto faults = count_faults(batchers, trial, count, [&] {
    auto finding = findings.take();
    while (finding.step == 0 || (confirmed_only && !finding.confirmed)) finding = findings.take();
    seeds.insert(finding.seed);
    trial.data->read(finding.seed, seed);
    l1.push_back(finding.l1);
    l2.push_back(finding.l2);
    relative.push_back(ratio(finding.l2 * trial.method.space.unit, norm(seed)));
    return finding;
  });
  return {static_cast<double>(count),
          static_cast<double>(seeds.size()),
          static_cast<double>(faults),
          balance_of(trial, seeds),
          mean(l1),
          mean(l2),
          mean(relative)};
}

using YieldNumbers = std::array<double, sizeof(Yield) / sizeof(double)>;

}  // namespace

std::vector<TrialResult> run_with_yields(StudyContext& context, std::vector<Trial> trials,
                                         bool confirmed_only) {
  for (auto& trial : trials) {
    trial.measuring.analysis = [=](BatcherCache& batchers, const TrialResult& result,
                                   FindingStream& findings) {
      const auto numbers =
          std::bit_cast<YieldNumbers>(sum_up(batchers, result, findings, confirmed_only));
      return Numbers{numbers.begin(), numbers.end()};
    };
  }
  return context.engine.run(std::move(trials));
}

Yield yield_of(const TrialResult& result) {
  YieldNumbers numbers{};
  std::ranges::copy(result.analysis, numbers.begin());
  return std::bit_cast<Yield>(numbers);
}

}  // namespace dxrun
