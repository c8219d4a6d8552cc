#include <algorithm>

#include "base/machine.hpp"
#include "engine/measuring/measurer.hpp"
#include "engine/measuring/observing_evaluator.hpp"
#include "experiment/domain/domain.hpp"
#include "experiment/preflight.hpp"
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

// What the suites will hold once they have `scale` times these inputs.
double suite_bytes(BatcherCache& batchers, std::vector<ModelCoverage> coverages,
                   const std::shared_ptr<const Model>& model, const Dataset& inputs, double scale) {
  const auto bytes = [&] {
    double sum = 0;
    for (const auto& coverage : coverages) sum += static_cast<double>(coverage.suite->bytes());
    return sum;
  };
  const double empty = bytes();
  observe_all(batchers, model, coverages, inputs,
              [&](std::size_t, std::size_t i, const Observation& seen) { coverages[i].add(seen); });
  return empty + (scale * (bytes() - empty));
}

// The program, its libraries and the large arrays, which a node holds once for all its ranks.
double mapped_bytes() {
  return (1024 * std::stod("0" + proc_entry("self/status", "RssFile"))) +
         static_cast<double>(sharable_bytes());
}

constexpr std::size_t kSeedsTried = 32;
constexpr std::uint64_t kPassesTried = 5000;  // for each seed

// What one whole trial is expected to take.
struct TrialCost {
  double seconds = 0;
  double findings = 0;  // that are confirmed
  double finding_bytes = 0;
  double round_bytes = 0;    // of one round's findings
  double guide_bytes = 0;    // and the corpus
  double measure_bytes = 0;  // of its largest model
  double rank_bytes = 0;     // at the peak, of the rank that tried it
  double shared_bytes = 0;   // of those
  bool cut_short = false;
  AnalysisCost analyses;  // of its whole arm
};

// With one round of seeds.
Trial short_trial(Trial trial) {
  const auto count = std::min(kSeedsTried, trial.seeds->size());
  trial.seeds = std::make_shared<const std::vector<std::uint32_t>>(trial.seeds->begin(),
                                                                   trial.seeds->begin() + count);
  trial.round_size = kSeedsTried;
  return trial;
}

TrialCost try_out(const Trial& trial, BatcherCache& batchers, Calibrations& calibrations) {
  constexpr double kBytesBesideInput = 64;
  TrialCost cost;
  const auto* corpus = trial.method.generator->traits.corpus;
  TrialResult result{0, short_trial(trial)};
  ActiveTrial active{result, calibrations};
  auto& tally = result.tally;
  std::vector<Finding> found;
  std::size_t additions = 0;
  for (int round = 0; round < (corpus != nullptr ? 2 : 1) && (round == 0 || !active.finished());
       ++round) {
    std::vector<Task> tasks;
    for (auto position = tally.searches(); position < result.trial.round_end(tally); ++position) {
      auto& task = tasks.emplace_back(active.task(position));
      task.allowance = std::min(task.allowance, kPassesTried);
    }
    for (auto& outcome : batchers.batcher(trial.models).run(tasks)) {
      tally.add(outcome);
      if (outcome.passes + trial.least_passes() > kPassesTried) cost.cut_short = true;
      additions += outcome.additions.size();
      if (corpus != nullptr) active.add(outcome.additions);
      std::ranges::move(outcome.findings, std::back_inserter(found));
    }
  }
  const auto& measures = trial.measuring.measures;
  const auto seconds_to_measure = [&](std::size_t model) {
    FindingStream findings{found};
    const Stopwatch watch;
    Measurer{batchers, calibrations}.score(result, model, findings);
    return watch.cpu_seconds();
  };
  double measuring = 0;
  for (std::size_t model = 0; !measures.empty() && model < trial.models.size(); ++model) {
    seconds_to_measure(model);  // the first time also calibrates
    measuring += seconds_to_measure(model);
  }

  double scale = tally.picks > 0 ? ratio(trial.searches() - trial.seeds->size(), tally.picks)
                                 : ratio(trial.seeds->size(), tally.seeds);
  if (tally.passes > 0) scale = std::min(scale, ratio(trial.budget.passes, tally.passes));
  if (tally.found > 0) scale = std::min(scale, ratio(trial.budget.findings, tally.found));
  const auto findings = static_cast<double>(tally.findings());
  const auto input_bytes = trial.method.keeps_inputs ? trial.data->shape().size() : 0;
  const double bytes = findings * (static_cast<double>(input_bytes) + kBytesBesideInput);
  cost.seconds = scale * (tally.seconds + measuring);
  cost.findings = scale * static_cast<double>(tally.confirmed);
  cost.finding_bytes = scale * bytes;
  cost.round_bytes = bytes * std::min(scale, ratio(trial.round_size, tally.seeds));

  if (corpus != nullptr) {
    const double mutants =
        std::min(scale * static_cast<double>(tally.picks * corpus->mutants_per_pick),
                 static_cast<double>(corpus->most_mutants));
    cost.guide_bytes =
        Corpus::bytes_per_entry() * (mutants + static_cast<double>(trial.seeds->size()));
  }

  const auto seeds = rows_of(*trial.data, std::span{*trial.seeds}.first(tally.seeds));
  const auto bytes_of = [&](const std::vector<CriterionSetup>& setups, const auto& model,
                            double inputs) {
    std::vector<ModelCoverage> coverages;
    for (const auto& setup : setups) coverages.push_back(calibrations.start(setup, model));
    return suite_bytes(batchers, std::move(coverages), model, seeds,
                       scale * ratio(inputs, seeds.size()));
  };
  for (const auto& model : trial.models) {
    if (trial.method.guide)
      cost.guide_bytes +=
          bytes_of({trial.method.guide}, model, ratio(additions, trial.models.size()));
    // A finding is in two suites, with the seeds and without.
    const double of_model = bytes_of(to_vector(measures, &Measure::setup), model,
                                     static_cast<double>(tally.seeds) + (2 * findings));
    cost.measure_bytes = std::max(cost.measure_bytes, of_model);
  }
  return cost;
}

double training_seconds(const Experiment& experiment, const Backend& backend,
                        std::span<const std::size_t> untrained) {
  const auto& domain = *experiment.domain;
  double seconds = 0;
  for (const auto& [model, images] : experiment.study->workload(experiment).training)
    seconds += images *
               seconds_per_image(backend, domain.models[model]->graph, *domain.splits.at("train"));
  for (const auto model : untrained) {
    const auto job = training_job(domain, model);
    seconds += static_cast<double>(job.data.size() * job.recipe.epochs) *
               seconds_per_image(*job.backend, job.start.graph, *job.data.base);
  }
  return seconds;
}

Estimate scale_up(const Experiment& experiment, std::span<const TrialCost> costs) {
  const auto trials = experiment.arms.size() * experiment.repetitions;
  const double weight =
      experiment.study->workload(experiment).searches * ratio(trials, costs.size());
  const double active = ratio(std::min(trials, kMostActiveTrials), costs.size());
  const double arms = ratio(experiment.arms.size(), costs.size());
  Estimate total;
  double rounds = 0;
  double guides = 0;
  for (const auto& cost : costs) {
    total.search_seconds += (weight * cost.seconds) + (arms * cost.analyses.seconds);
    total.disk_bytes += 2 * arms * cost.analyses.table_bytes;
    if (cost.rank_bytes > total.memory_bytes) {
      total.memory_bytes = cost.rank_bytes;
      total.shared_bytes = std::min(cost.shared_bytes, cost.rank_bytes);
    }
    total.disk_bytes += weight * cost.finding_bytes * (experiment.keep_inputs ? 2 : 1);
    total.cut_short = total.cut_short || cost.cut_short;
    total.coverage_bytes = std::max(total.coverage_bytes, cost.measure_bytes);
    rounds += active * cost.round_bytes;
    guides += active * cost.guide_bytes;
  }
  // Every rank holds the guides of all active trials, and later one model's measures at a time.
  total.coverage_bytes = std::max(total.coverage_bytes, guides);
  // Rank 0 holds a round's findings as messages, as objects and as journal records.
  total.memory_bytes += total.coverage_bytes + (3 * rounds);
  return total;
}

}  // namespace

Estimate estimate(WorkQueue& queue, const Experiment& experiment, const Backend& backend) {
  constexpr std::size_t kArmsTried = 48;
  stop_caching_observations();
  auto [models, untrained] = train_missing(*experiment.domain, std::move(experiment.domain->models),
                                           queue, /*rough=*/true);
  experiment.domain->models = std::move(models);
  experiment.validities.train(queue, *experiment.domain);
  const auto tried = std::min(kArmsTried, experiment.arms.size());
  std::vector<Trial> trials;
  for (std::size_t i = 0; i < tried; ++i)
    trials.push_back(experiment.trial(experiment.arms[i * experiment.arms.size() / tried], 0));
  Engine engine{queue, backend};
  StudyContext context{experiment, queue, engine};
  engine.calibrations().prepare(queue, engine.batchers(), trials);
  std::vector<TrialCost> costs;
  Progress progress{"estimating", "arms", 0, tried};
  queue.tell(progress);
  queue.for_each<TrialCost>(
      "estimating", equal_jobs(tried),
      [&](const Job& job, JobInput& input) {
        const auto& trial = trials[job.index];
        auto cost = try_out(trial, engine.batchers(), engine.calibrations());
        cost.analyses = experiment.study->try_analyses(context, trial, cost.findings, input);
        cost.shared_bytes = mapped_bytes();
        cost.rank_bytes = peak_bytes();
        return cost;
      },
      [&](std::size_t /*arm*/, const TrialCost& cost) {
        costs.push_back(cost);
        progress.done = costs.size();
        queue.tell(progress);
      });
  return queue.from_root([&] {
    const double training = training_seconds(experiment, backend, untrained);
    auto total = scale_up(experiment, costs);
    total.training_seconds = training;
    return total;
  });
}

}  // namespace dxrun
