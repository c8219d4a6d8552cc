#include "study/estimate.hpp"

#include <algorithm>

#include <sys/resource.h>

#include "study/statistics.hpp"
#include "study/study.hpp"

namespace dxrun {
namespace {

double seconds_per_image(Backend backend, const Graph& graph, const Dataset& data) {
  constexpr std::size_t kBatches = 4;
  const auto batch = Rng{}.sample(data.size(), std::min(Recipe{}.batch_size, data.size()));
  const auto learner = make_learner(backend, graph, 1);
  learner->learn(data, batch);  // the first one also sets things up
  const Stopwatch watch;
  for (std::size_t i = 0; i < kBatches; ++i) learner->learn(data, batch);
  return ratio(watch.cpu_seconds(), kBatches * batch.size());
}

}  // namespace

Estimate estimate(const Experiment& experiment, Backend backend) {
  constexpr std::size_t kArmsTried = 16;
  constexpr std::size_t kSeedsTried = 32;
  constexpr double kBytesBesideInput = 64;
  Workshop workshop{backend};
  Estimate total;
  double in_flight = 0;
  const auto tried = std::min(kArmsTried, experiment.arms.size());
  const auto workload = experiment.study->workload(experiment);
  const double weight =
      workload.searches * ratio(experiment.arms.size() * experiment.repetitions, tried);
  for (std::size_t i = 0; i < tried; ++i) {
    TrialResult result{0, experiment.trial(experiment.arms[i * experiment.arms.size() / tried], 0)};
    const auto& trial = result.trial;
    const Flight flight{result};
    std::vector<Task> tasks;
    for (std::size_t position = 0; position < std::min(kSeedsTried, trial.seeds->size());
         ++position) {
      tasks.push_back(trial.task(position, flight.covered, trial.budget.passes));
    }
    auto& tally = result.tally;
    for (const auto& outcome : workshop.scheduler(trial.models).run(tasks)) tally.add(outcome);

    double scale = ratio(trial.seeds->size(), tally.seeds);
    if (tally.passes > 0) scale = std::min(scale, ratio(trial.budget.passes, tally.passes));
    if (tally.found > 0) scale = std::min(scale, ratio(trial.budget.findings, tally.found));
    const auto findings = static_cast<double>(tally.found + tally.already_differ);
    const double bytes =
        findings * (static_cast<double>(trial.data->shape().size()) + kBytesBesideInput);
    // Measuring takes a forward pass, half a step, for each seed and finding.
    const double measuring = (static_cast<double>(tally.seeds) + findings) / 2;
    total.search_seconds += weight * scale * tally.seconds * (1 + ratio(measuring, tally.steps));
    total.disk_bytes += weight * scale * bytes * 2;
    in_flight = std::max(in_flight, bytes * std::min(scale, ratio(trial.round_size, tally.seeds)));
  }
  for (const auto& [model, images] : workload.training) {
    const auto& graph = experiment.domain->models()[model]->graph;
    total.training_seconds +=
        images * seconds_per_image(backend, graph, *experiment.domain->split("train"));
  }
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  // Rank 0 holds a round's findings as messages, as objects and as journal records.
  const auto trials = std::min(experiment.arms.size() * experiment.repetitions, kTrialsInFlight);
  total.memory_bytes =
      (1024 * static_cast<double>(usage.ru_maxrss)) + (3 * in_flight * static_cast<double>(trials));
  return total;
}

}  // namespace dxrun
