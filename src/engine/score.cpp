#include "engine/score.hpp"

#include <algorithm>

namespace dxrun {

std::vector<Coverage> score(Workshop& workshop, const TrialResult& result, std::size_t model,
                            std::span<const Finding> findings) {
  const auto& trial = result.trial;
  if (trial.measures.empty()) return {};
  const Models one{trial.models[model]};
  const auto layout = layout_of(one.front()->graph);
  struct Suites {
    Bitmap seeds;
    Bitmap findings;
    Bitmap both;
  };
  std::vector<Suites> suites;
  for (const auto& measure : trial.measures) {
    const Bitmap empty{measure.criterion->items(layout)};
    suites.push_back({empty, empty, empty});
  }
  const auto seeds = result.tally.seeds;
  Activations activations;
  std::vector<std::size_t> hit;
  evaluate_all(
      workshop.scheduler(one).evaluator(), one, seeds + findings.size(),
      [&](std::size_t i, std::span<float> input) {
        std::ranges::copy(
            i < seeds ? trial.data->pixels((*trial.seeds)[i]) : findings[i - seeds].input,
            input.begin());
      },
      [&](std::size_t i, const Reader& reader) {
        reader.activations(0, activations);
        for (std::size_t m = 0; activations.finite && m < suites.size(); ++m) {
          hit.clear();
          trial.measures[m].criterion->observe(layout, activations, hit);
          for (const auto item : hit) {
            (i < seeds ? suites[m].seeds : suites[m].findings).set(item);
            suites[m].both.set(item);
          }
        }
      });
  std::vector<Coverage> coverage;
  coverage.reserve(suites.size());
  for (const auto& suite : suites) {
    coverage.push_back(
        {suite.seeds.count(), suite.findings.count(), suite.both.count(), suite.both.size()});
  }
  return coverage;
}

}  // namespace dxrun
