#include "experiment/estimate.hpp"

#include <algorithm>

#include "base/machine.hpp"
#include "engine/measuring/measurer.hpp"
#include "experiment/study.hpp"
#include "search/observe.hpp"

namespace dxrun {
namespace {

double seconds_per_image(const Backend& backend, const Graph& graph, const Dataset& data) {
  constexpr std::size_t kBatches = 4;
  const auto batch = Rng{}.sample(data.size(), std::min(Recipe{}.batch_size, data.size()));
  const auto learner = backend.make_learner(graph, 1);
  learner->learn(data, batch);  // the first one also sets things up
  const Stopwatch watch;
  for (std::size_t i = 0; i < kBatches; ++i) learner->learn(data, batch);
  return ratio(watch.cpu_seconds(), kBatches * batch.size());
}

// What a suite will hold once it has `scale` times these inputs.
double suite_bytes(BatcherCache& batchers, ModelCoverage coverage,
                   const std::shared_ptr<const Model>& model, const Dataset& inputs, double scale) {
  const auto empty = static_cast<double>(coverage.suite->bytes());
  observe_all(batchers, model, {&coverage, 1}, inputs,
              [&](std::size_t, std::size_t, const Observation& seen) { coverage.add(seen); });
  return empty + (scale * (static_cast<double>(coverage.suite->bytes()) - empty));
}

}  // namespace

Estimate estimate(const Communicator& world, const Experiment& experiment, const Backend& backend,
                  const ProgressListener& listener) {
  constexpr std::size_t kArmsTried = 48;
  constexpr std::size_t kSeedsTried = 32;
  constexpr std::uint64_t kPassesTried = 5000;  // for each seed
  constexpr double kBytesBesideInput = 64;
  BatcherCache batchers{backend};
  Estimate total;
  const auto untrained = experiment.domain->train_missing(world, listener, /*rough=*/true);
  experiment.validities.train(world, *experiment.domain, listener);
  double in_flight = 0;
  double guides = 0;    // summed over the arms tried
  double measures = 0;  // of the largest model of any of them
  const auto tried = std::min(kArmsTried, experiment.arms.size());
  const auto workload = experiment.study->workload(experiment);
  const double weight =
      workload.searches * ratio(experiment.arms.size() * experiment.repetitions, tried);
  std::vector<Trial> trials;
  for (std::size_t i = 0; i < tried; ++i)
    trials.push_back(experiment.trial(experiment.arms[i * experiment.arms.size() / tried], 0));
  Calibrations calibrations;
  calibrations.prepare(world, batchers, trials, listener);
  if (!world.is_root()) return total;
  for (const auto& trial : trials) {
    TrialResult result{0, trial};
    const ActiveTrial flight{result, calibrations};
    std::vector<Task> tasks;
    for (std::size_t position = 0; position < std::min(kSeedsTried, trial.seeds->size());
         ++position) {
      tasks.push_back(
          trial.task(position, flight.guides, std::min(trial.budget.passes, kPassesTried)));
    }
    auto& tally = result.tally;
    std::vector<Finding> found;
    std::size_t additions = 0;
    for (const auto& outcome : batchers.batcher(trial.models).run(tasks)) {
      tally.add(outcome);
      if (outcome.passes + trial.least_passes() > kPassesTried) total.cut_short = true;
      additions += outcome.additions.size();
      found.insert(found.end(), outcome.findings.begin(), outcome.findings.end());
    }
    double measuring = 0;
    for (std::size_t model = 0; !trial.measures.empty() && model < trial.models.size(); ++model) {
      // The first time also calibrates.
      Measurer{batchers, calibrations}.score(result, model, found);
      const Stopwatch watch;
      Measurer{batchers, calibrations}.score(result, model, found);
      measuring += watch.cpu_seconds();
    }

    double scale = ratio(trial.seeds->size(), tally.seeds);
    if (tally.passes > 0) scale = std::min(scale, ratio(trial.budget.passes, tally.passes));
    if (tally.found > 0) scale = std::min(scale, ratio(trial.budget.findings, tally.found));
    const auto findings = static_cast<double>(tally.found + tally.already_differ);
    const double bytes =
        findings * (static_cast<double>(trial.data->shape().size()) + kBytesBesideInput);

    const auto seeds = rows_of(*trial.data, std::span{*trial.seeds}.first(tally.seeds));
    const auto bytes_of = [&](const CriterionSetup& setup, const auto& model, double inputs) {
      return suite_bytes(batchers, calibrations.start(setup, model), model, seeds,
                         scale * ratio(inputs, seeds.size()));
    };
    for (const auto& model : trial.models) {
      if (trial.method.guide)
        guides += bytes_of(trial.method.guide, model, ratio(additions, trial.models.size()));
      double of_model = 0;
      for (const auto& measure : trial.measures) {
        // A finding is in two suites, with the seeds and without.
        of_model +=
            bytes_of(measure.setup, model, static_cast<double>(tally.seeds) + (2 * findings));
      }
      measures = std::max(measures, of_model);
    }
    total.search_seconds += weight * scale * (tally.seconds + measuring);
    total.disk_bytes += weight * scale * bytes * 2;
    in_flight = std::max(in_flight, bytes * std::min(scale, ratio(trial.round_size, tally.seeds)));
  }
  for (const auto& [model, images] : workload.training) {
    const auto& graph = experiment.domain->models()[model]->graph;
    total.training_seconds +=
        images * seconds_per_image(backend, graph, *experiment.domain->split("train"));
  }
  for (const auto model : untrained) {
    const auto job = experiment.domain->training_job(model);
    total.training_seconds += static_cast<double>(job.data.size() * job.recipe.epochs) *
                              seconds_per_image(*job.backend, job.start.graph, *job.data.base);
  }
  // Rank 0 holds a round's findings as messages, as objects and as journal records.
  const auto actives = std::min(experiment.arms.size() * experiment.repetitions, kMostActiveTrials);
  // Every rank holds the guides of all trials in flight, and later one model's measures at a time.
  total.coverage_bytes = std::max(guides * ratio(actives, tried), measures);
  total.memory_bytes =
      total.coverage_bytes + peak_bytes() + (3 * in_flight * static_cast<double>(actives));
  return total;
}

}  // namespace dxrun
