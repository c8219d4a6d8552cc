#include "engine/stage_jobs.hpp"

#include <algorithm>
#include <limits>

#include "base/ranges.hpp"

namespace dxrun {
namespace {

std::vector<std::uint32_t> measuring_parts(const Trial& trial) {
  std::vector<std::uint32_t> parts;
  for (std::uint32_t model = 0; !trial.measuring.measures.empty() && model < trial.models.size();
       ++model)
    parts.push_back(StageJob::kFirstModel + model);
  parts.push_back(StageJob::kYield);
  return parts;
}

// In multiply-adds.
double measuring_cost(const TrialResult& result, std::uint32_t part) {
  constexpr std::size_t kPerNeuronAndMeasure = 3000;
  if (part == StageJob::kYield)
    return static_cast<double>(result.tally.found * result.trial.data->shape().size());
  const auto& graph = result.trial.models[part - StageJob::kFirstModel]->graph;
  const auto measures = result.trial.measuring.measures.size();
  return static_cast<double>(result.tally.seeds + result.tally.found) *
         static_cast<double>(graph.multiply_adds() +
                             (kPerNeuronAndMeasure * graph.neurons() * measures));
}

}  // namespace

StageJobs::StageJobs(WorkQueue& queue, BatcherCache& batchers, Calibrations& calibrations,
                     TrialLog& log, std::span<TrialResult> stage, SearchProgress& progress)
    : queue_{queue},
      batchers_{batchers},
      calibrations_{calibrations},
      log_{log},
      stage_{stage},
      progress_{progress} {
  for (auto& result : job_log_.replay()) measured_[result.index] = std::move(result);
  std::size_t jobs = 0;
  for (const auto& result : stage) jobs += measuring_parts(result.trial).size();
  progress_.expect_jobs(jobs - measured_.size());
}

TrialResult& StageJobs::result_of(std::uint64_t job) const {
  return stage_[StageJob::of(job).trial - stage_.front().index];
}

std::vector<Job> StageJobs::open_jobs(const TrialResult& result) const {
  const auto trial = static_cast<std::uint32_t>(result.index);
  const auto share = local_share(result.trial, batchers_.backend());
  // A search's cost is not known beforehand, and its measures wait for it, so it goes first.
  if (result.state == TrialState::kWaiting && share)
    return {{StageJob{trial}.index(), std::numeric_limits<double>::infinity(), {}, *share}};
  std::vector<Job> jobs;
  for (const auto part : measuring_parts(result.trial)) {
    const auto index = StageJob{trial, part}.index();
    if (result.state != TrialState::kFinished || measured_.contains(index)) continue;
    jobs.push_back({.index = index,
                    .cost = measuring_cost(result, part),
                    .records = log_.finding_records(trial),
                    .argument = pack(result.tally)});
  }
  return jobs;
}

Bytes StageJobs::measure(const Job& job, JobInput& input) {
  auto& result = result_of(job.index);
  result.tally = unpack<Tally>(job.argument);
  FindingStream findings{input};
  const auto part = StageJob::of(job.index).part;
  return part == StageJob::kYield
             ? pack(yield_of(result.trial, findings))
             : pack(measurer_.score(result, part - StageJob::kFirstModel, findings));
}

std::vector<Job> StageJobs::take(JobResult result) {
  auto& timings = queue_.world().timings();
  const Stopwatch watch;
  const auto job = result.index;
  const bool searched = StageJob::of(job).part == StageJob::kSearch;
  if (searched) {
    auto [packed, costs] = unpack<LocalResult>(result.value);
    log_.append({std::move(packed)});
    std::ranges::copy(costs, std::back_inserter(timings.local_searches));
  } else {
    job_log_.append(result);
    measured_[job] = std::move(result);
  }
  timings.totals.writing += watch.seconds();
  progress_.update(searched ? 0 : 1);
  return searched ? open_jobs(result_of(job)) : std::vector<Job>{};
}

void StageJobs::run() {
  LocalTrials local{batchers_, calibrations_, queue_.world().timings().totals,
                    [&](const Job& job) -> const TrialResult& { return result_of(job.index); }};
  // Repetition by repetition, so that a costly arm does not come last as a whole.
  auto results = to_vector(stage_, [](const TrialResult& result) { return &result; });
  std::ranges::stable_sort(results, {}, [](auto* result) { return result->trial.repetition; });
  std::vector<Job> jobs;
  queue_.on_root([&] {
    for (const auto* result : results)
      std::ranges::move(open_jobs(*result), std::back_inserter(jobs));
  });
  queue_.run({.activity = StageJob::kActivity,
              .jobs = std::move(jobs),
              .work = std::bind_front(&StageJobs::measure, this),
              .take = std::bind_front(&StageJobs::take, this),
              .is_saved = [] { return true; },
              .worker = &local});
}

void StageJobs::fill_in() {
  for (auto& result : stage_) result.coverage.resize(result.trial.models.size());
  const auto all = queue_.from_root(
      [&] { return to_vector(measured_, [](auto& entry) { return std::move(entry.second); }); });
  for (const auto& [job, value, seconds] : all) {
    auto& result = result_of(job);
    if (const auto part = StageJob::of(job).part; part == StageJob::kYield) {
      result.yield = unpack<Yield>(value);
    } else {
      result.coverage[part - StageJob::kFirstModel] = unpack<std::vector<Coverage>>(value);
    }
  }
}

}  // namespace dxrun
