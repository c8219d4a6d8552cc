#include "engine/stage_jobs.hpp"

#include <algorithm>
#include <limits>

#include "base/activity.hpp"
#include "base/ranges.hpp"
#include "engine/stage_job.hpp"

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
  return result_in(stage_, StageJob::of(job).trial);
}

void StageJobs::go_on_with(const TrialResult& result, std::vector<Job>& jobs) {
  const auto trial = static_cast<std::uint32_t>(result.index);
  if (result.state != TrialState::kFinished) {
    const auto share = local_share(result.trial, batchers_.backend());
    if (result.state != TrialState::kWaiting || !share) return coordinator_.add(trial);
    // A search's cost is not known beforehand, and its measures wait for it, so it goes first.
    return jobs.push_back({.index = StageJob{trial}.index(),
                           .cost = std::numeric_limits<double>::max(),
                           .share = *share,
                           .for_worker = true});
  }
  for (const auto part : measuring_parts(result.trial)) {
    const auto index = StageJob{trial, part}.index();
    if (measured_.contains(index)) continue;
    jobs.push_back({.index = index,
                    .cost = measuring_cost(result, part),
                    .records = log_.finding_records(trial),
                    .argument = pack(result.tally)});
  }
}

void StageJobs::start(const Job& job) {
  if (StageJob::of(job.index).part == StageJob::kShard) return spread_.start(job);
  local_.start(job, result_of(job.index));
}

bool StageJobs::can_step() const { return searcher_.has_searches() || local_.load() > 0; }

std::vector<JobResult> StageJobs::step(bool stopping) {
  constexpr double kStepSeconds = 2e-3;
  const Activity activity{"searching"};
  const Stopwatch watch;
  std::vector<JobResult> ended;
  // A reduction goes one stage further with each look for messages, and a trial waits for it.
  do {
    if (searcher_.has_searches()) searcher_.turn();
    local_.go_on(stopping, ended);
    spread_.go_on(ended);
  } while (ended.empty() && !is_in_haste() && watch.seconds() < kStepSeconds);
  totals_.searching += watch.seconds();
  totals_.searching_cpu += watch.cpu_seconds();
  return ended;
}

void StageJobs::hear(const Bytes& notice) { spread_.hear(unpack<std::vector<TrialNews>>(notice)); }

Worker::Orders StageJobs::advance(bool stopping) {
  if (!queue_.world().is_root()) {
    while (spread_.take_in()) {
    }
    return {};
  }
  const auto taken = spread_.notices_taken();
  const Stopwatch watch;
  auto orders = coordinator_.advance(stopping);
  if (spread_.notices_taken() > taken) {
    totals_.searching_cpu += watch.cpu_seconds();
    progress_.update();
  }
  for (const auto trial : coordinator_.take_finished())
    go_on_with(stage_[trial - stage_.front().index], orders.jobs);
  return orders;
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
  const Stopwatch watch;
  const auto job = result.index;
  const auto part = StageJob::of(job).part;
  std::vector<Job> next;
  if (part == StageJob::kShard) {
    coordinator_.take(result);
    totals_.searching_cpu += watch.cpu_seconds();
    return next;
  }
  if (part == StageJob::kSearch) {
    log_.append({unpack<PackedUpdate>(result.value)});
    go_on_with(result_of(job), next);
  } else {
    job_log_.append(result);
    measured_[job] = std::move(result);
  }
  totals_.writing += watch.seconds();
  progress_.update(part == StageJob::kSearch ? 0 : 1);
  return next;
}

void StageJobs::run() {
  // Repetition by repetition, so that a costly arm does not come last as a whole.
  auto results = to_vector(stage_, [](const TrialResult& result) { return &result; });
  std::ranges::stable_sort(results, {}, [](auto* result) { return result->trial.repetition; });
  std::vector<Job> jobs;
  queue_.on_root([&] {
    for (const auto* result : results) go_on_with(*result, jobs);
  });
  queue_.run({.activity = StageJob::kActivity,
              .jobs = std::move(jobs),
              .work = std::bind_front(&StageJobs::measure, this),
              .take = std::bind_front(&StageJobs::take, this),
              .is_saved = [] { return true; },
              .worker = this});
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
