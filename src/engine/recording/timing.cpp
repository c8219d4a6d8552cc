// Writes /timing.
#include "base/machine.hpp"
#include "engine/measuring/observing_evaluator.hpp"
#include "engine/recording/recording.hpp"
#include "engine/stage_job.hpp"

namespace dxrun {
namespace {

struct RankTotals {
  Timings::Totals totals;
  std::uint64_t observing_passes = 0;
};

Table table_of_jobs(const Timings& timings) {
  Table table;
  for (const auto& job : timings.jobs) {
    const auto& activity = timings.activities[job.call];
    const auto [trial, task] = StageJob::of(job.index);
    const bool of_trial = activity == StageJob::kActivity && task != StageJob::kShard;
    table.add({{"call", job.call},
               {"activity", job.for_worker ? "searching" : activity},
               {"trial", of_trial ? std::int64_t{trial} : -1},
               {"share", job.share},
               {"rank", job.rank},
               {"seconds", job.seconds}});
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
               {"empty_slot_seconds", totals.empty_slots},
               {"waiting_seconds", totals.waiting},
               {"communication_seconds", totals.communication},
               {"serving_seconds", totals.serving},
               {"writing_seconds", totals.writing}});
    all.searching = std::max(all.searching, totals.searching);
    all.searching_cpu += totals.searching_cpu;
    all.repeated += totals.repeated;
    all.evaluations += totals.evaluations;
    all_passes += passes;
  }
  const auto results = engine.results();
  writer->table("/timing/ranks", ranks);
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
                  {"search_seconds", all.searching},
                  {"repeated_seconds", all.repeated},
                  {"search_cpu_seconds", all.searching_cpu},
                  {"evaluations", all.evaluations},
                  {"observing_passes", all_passes},
                  {"slots", results.empty() ? 1 : backend.batch_size(results.front().trial.models)},
                  {"collectives", timings.totals.collectives},
                  {"bytes", timings.totals.bytes}});
}

}  // namespace dxrun
