// Writes /timing.
#include "base/machine.hpp"
#include "engine/measuring/observing_evaluator.hpp"
#include "engine/recording/recording.hpp"
#include "engine/stage_jobs.hpp"

namespace dxrun {
namespace {

struct RankTotals {
  Timings::Totals totals;
  std::uint64_t observing_passes = 0;
};

// One column at a time, since these have a row for every search.
void write_searches(ResultWriter& writer, const Timings& timings) {
  using Cost = Timings::Search;
  const auto write = [&]<class Value>(const std::string& path, const std::deque<Cost>& costs,
                                      const std::string& name, Value Cost::* member) {
    std::vector<std::conditional_t<std::is_integral_v<Value>, std::int64_t, double>> values;
    values.reserve(costs.size());
    for (const auto& cost : costs) values.push_back(cost.*member);
    writer.column(path, {name, std::move(values)});
  };
  for (const auto& [path, costs] : {std::pair{"/timing/searches", &timings.searches},
                                    {"/timing/local_searches", &timings.local_searches}}) {
    write(path, *costs, "round", &Cost::round);
    write(path, *costs, costs == &timings.searches ? "unit" : "trial", &Cost::unit);
    write(path, *costs, "slot_seconds", &Cost::slot_seconds);
    write(path, *costs, "own_seconds", &Cost::own_seconds);
  }
  write("/timing/searches", timings.searches, "batch", &Cost::batch);
  write("/timing/searches", timings.searches, "rank", &Cost::rank);
  write("/timing/searches", timings.searches, "expected", &Cost::expected);
}

Table table_of_jobs(const Timings& timings) {
  Table table;
  for (const auto& job : timings.jobs) {
    const auto& activity = timings.activities[job.call];
    const std::int64_t trial = StageJob::of(job.index).trial;
    table.add({{"call", job.call},
               {"activity", activity},
               {"trial", activity == StageJob::kActivity ? trial : -1},
               {"share", job.share},
               {"rank", job.rank},
               {"report", job.finished},
               {"expected", job.expected},
               {"bytes", job.bytes},
               {"seconds", job.seconds},
               {"serving_seconds", job.serving_seconds}});
  }
  return table;
}

}  // namespace

void record_timing(ResultWriter* writer, const Communicator& world, Engine& engine) {
  auto& timings = world.timings();
  timings.totals.peak_bytes = peak_bytes();
  const auto by_rank = world.gather(pack(RankTotals{timings.totals, observing_passes()}));
  if (writer == nullptr) return;
  Table ranks;
  Timings::Totals all;
  std::uint64_t all_passes = 0;
  for (const auto& message : by_rank) {
    const auto [totals, passes] = unpack<RankTotals>(message);
    ranks.add({{"search_seconds", totals.searching},
               {"search_cpu_seconds", totals.searching_cpu},
               {"job_seconds", totals.in_jobs},
               {"evaluations", totals.evaluations},
               {"peak_bytes", totals.peak_bytes},
               {"working_seconds", totals.working},
               {"waiting_seconds", totals.waiting},
               {"communication_seconds", totals.communication},
               {"serving_seconds", totals.serving},
               {"writing_seconds", totals.writing}});
    all.searching_cpu += totals.searching_cpu;
    all.evaluations += totals.evaluations;
    all_passes += passes;
  }
  const auto results = engine.results();
  writer->table("/timing/ranks", ranks);
  write_searches(*writer, timings);
  writer->table("/timing/jobs", table_of_jobs(timings));

  writer->sync();
  timings.end_phase("writing timings, and the disk");
  Table serial;
  for (const auto& [phase, seconds] : timings.serial)
    serial.add({{"phase", phase}, {"seconds", seconds}});
  writer->table("/timing/serial", serial);
  const auto& backend = engine.batchers().backend();
  writer->attributes(
      "/timing", {{"total_seconds", timings.since_start.seconds()},
                  {"search_seconds", timings.totals.searching},
                  {"search_cpu_seconds", all.searching_cpu},
                  {"evaluations", all.evaluations},
                  {"observing_passes", all_passes},
                  {"slots", results.empty() ? 1 : backend.batch_size(results.front().trial.models)},
                  {"collectives", timings.totals.collectives},
                  {"bytes", timings.totals.bytes}});
}

}  // namespace dxrun
