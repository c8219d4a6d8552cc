#include "engine/score.hpp"

#include <algorithm>
#include <cmath>

namespace dxrun {
namespace {

// One measure's suites.
class Scorer {
 public:
  Scorer(const Measure& measure, Tracker blank) : measure_{measure}, blank_{std::move(blank)} {
    for (auto& suite : suites_) suite = blank_.suite->branch();
  }

  const NeuronMap& neurons() const { return *blank_.neurons; }

  void end_seeds() {
    suites_[kBoth] = suites_[kSeeds]->branch();
    whole_.non_finite[kBoth] = whole_.non_finite[kSeeds];
    whole_.unscored[kBoth] = whole_.unscored[kSeeds];
  }

  void add(const Activations& activations, std::span<const SuiteKind> kinds) {
    observation_.clear();
    if (activations.finite) blank_.suite->observe(activations, observation_);
    for (const auto kind : kinds) {
      if (!activations.finite) {
        ++whole_.non_finite[kind];
        continue;
      }
      if (measure_.yardstick->scores_inputs && observation_.items.empty()) ++whole_.unscored[kind];
      suites_[kind]->add(observation_);
    }
  }

  // The whole model, then its layers if they are wanted.
  std::vector<Coverage> coverage(std::size_t measure, std::size_t kinds) const {
    std::vector rows{whole_};
    rows.front().measure = measure;
    rows.resize(1 + (measure_.by_layer ? neurons().sources.size() : 0), rows.front());
    for (std::size_t kind = 0; kind < kinds; ++kind) {
      auto scores = measure_.by_layer ? suites_[kind]->by_layer() : std::vector<Score>{};
      scores.insert(scores.begin(), suites_[kind]->score());
      for (std::size_t row = 0; row < rows.size(); ++row) {
        rows[row].layer = static_cast<std::int64_t>(row) - 1;
        rows[row].covered[kind] = scores[row].covered;
        rows[row].total = scores[row].total;
      }
    }
    return rows;
  }

 private:
  const Measure& measure_;
  Tracker blank_;
  std::array<std::unique_ptr<Suite>, kSuiteKinds> suites_;
  Coverage whole_;
  Observation observation_;
};

}  // namespace

std::vector<Coverage> score(Workshop& workshop, Calibrations& calibrations,
                            const TrialResult& result, std::size_t model,
                            std::span<const Finding> findings) {
  const auto& trial = result.trial;
  const Models one{trial.models[model]};
  std::vector<Scorer> scorers;
  std::vector<bool> reads_anew;  // the measure before it has other neurons
  for (std::string last; const auto& measure : trial.measures) {
    scorers.emplace_back(measure, calibrations.start(measure.yardstick, one.front()));
    const auto neurons = measure.yardstick.neurons.text();
    reads_anew.push_back(std::exchange(last, neurons) != neurons);
  }
  Activations activations;
  const auto add = [&](const Reader& reader, const std::vector<SuiteKind>& kinds) {
    for (std::size_t m = 0; m < scorers.size(); ++m) {
      if (reads_anew[m]) reader.activations(0, scorers[m].neurons(), activations);
      scorers[m].add(activations, kinds);
    }
  };

  auto& evaluator = workshop.scheduler(one).evaluator();
  evaluate_all(
      evaluator, one, result.tally.seeds,
      [&](std::size_t i, std::span<float> input) { trial.data->read((*trial.seeds)[i], input); },
      [&](std::size_t /*i*/, const Reader& reader) { add(reader, {kSeeds}); });
  for (auto& scorer : scorers) scorer.end_seeds();
  std::size_t in_equal = 0;
  evaluate_all(
      evaluator, one, findings.size(),
      [&](std::size_t i, std::span<float> input) {
        trial.method.space.decode(findings[i].input, input);
      },
      [&](std::size_t i, const Reader& reader) {
        if (trial.confirmed_only && !findings[i].confirmed) return;
        std::vector kinds{kFindings};
        if (findings[i].step > 0) kinds.push_back(kBoth);  // at step 0 it is one of the seeds
        if (findings[i].step > 0 && findings[i].confirmed && in_equal < trial.equal_size) {
          ++in_equal;
          kinds.push_back(kEqual);
        }
        add(reader, kinds);
      });

  const bool has_equal = in_equal > 0 && in_equal == trial.equal_size;
  std::vector<Coverage> coverage(scorers.size());
  for (std::size_t m = 0; m < scorers.size(); ++m) {
    const auto rows = scorers[m].coverage(m, has_equal ? kSuiteKinds : kEqual);
    coverage[m] = rows.front();
    coverage.insert(coverage.end(), rows.begin() + 1, rows.end());
  }
  return coverage;
}

}  // namespace dxrun
