#include "study/yield.hpp"

#include <cmath>
#include <map>
#include <set>

#include "base/bytes.hpp"
#include "search/vectors.hpp"
#include "study/suites.hpp"

namespace dxrun {
namespace {

std::size_t count_faults(BatcherCache& batchers, const Trial& trial,
                         std::span<const Finding* const> found) {
  std::set<std::tuple<std::size_t, int, int>> faults;
  std::vector<Scores> of_seed;
  std::vector<Scores> of_finding;
  evaluate_all(
      batchers.batcher(trial.models).evaluator(), trial.models, 2 * found.size(),
      [&](std::size_t i, std::span<float> input) {
        const auto& finding = *found[i / 2];
        trial.method.space.decode(i % 2 == 0 ? trial.data->encoded(finding.seed) : finding.input,
                                  input);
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

Yield sum_up(BatcherCache& batchers, const Trial& trial, std::span<const Finding* const> found) {
  std::set<std::uint32_t> seeds;
  Sample l1;
  Sample l2;
  Sample relative;
  std::vector<float> seed(trial.data->shape().size());
  for (const auto* finding : found) {
    seeds.insert(finding->seed);
    trial.data->read(finding->seed, seed);
    l1.push_back(finding->l1);
    l2.push_back(finding->l2);
    relative.push_back(ratio(finding->l2 * trial.method.space.unit, norm(seed)));
  }
  return {static_cast<double>(found.size()),
          static_cast<double>(seeds.size()),
          static_cast<double>(count_faults(batchers, trial, found)),
          balance_of(trial, seeds),
          mean(l1),
          mean(l2),
          mean(relative)};
}

}  // namespace

std::vector<TrialResult> run_with_yields(StudyContext& context, std::vector<Trial> trials,
                                         bool confirmed_only) {
  for (auto& one : trials) {
    one.analysis = [=](BatcherCache& batchers, const Trial& trial,
                       std::span<const Finding> findings) {
      std::vector<const Finding*> found;
      for (const auto& finding : findings) {
        if (finding.step > 0 && (finding.confirmed || !confirmed_only)) found.push_back(&finding);
      }
      return from_bytes<double>(to_bytes(std::vector{sum_up(batchers, trial, found)}));
    };
  }
  return context.engine.run(std::move(trials));
}

Yield yield_of(const TrialResult& result) {
  return from_bytes<Yield>(to_bytes(result.analysis)).at(0);
}

}  // namespace dxrun
