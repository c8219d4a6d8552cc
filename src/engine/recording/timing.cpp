// Writes /timing.
#include "base/bytes.hpp"
#include "base/machine.hpp"
#include "engine/engine.hpp"

namespace dxrun {
namespace {

template <class Items, class Item, class Value>
Column column(const std::string& name, const Items& items, Value Item::* member) {
  std::vector<std::conditional_t<std::is_integral_v<Value>, std::int64_t, double>> values;
  values.reserve(items.size());
  for (const auto& item : items) values.push_back(item.*member);
  return {name, std::move(values)};
}

}  // namespace

void Engine::gather_timing() {
  auto mine = timing_;
  mine.peak_bytes = peak_bytes();
  mine.totals = world_.timings().totals;
  for (const auto& message : world_.gather(to_bytes(std::vector{mine}))) {
    by_rank_.push_back(from_bytes<Timing>(message).front());
  }
}

void Engine::record_timing(ResultWriter& writer, double writing_seconds) const {
  auto& timings = world_.timings();
  Table ranks;
  Timing total;
  for (const auto& timing : by_rank_) {
    const auto& totals = timing.totals;
    ranks.add({{"search_seconds", timing.search_seconds},
               {"search_cpu_seconds", timing.search_cpu_seconds},
               {"job_seconds", timing.job_seconds},
               {"evaluations", timing.evaluations},
               {"peak_bytes", timing.peak_bytes},
               {"working_seconds", totals.working},
               {"waiting_seconds", totals.waiting},
               {"communication_seconds", totals.communication},
               {"serving_seconds", totals.serving},
               {"writing_seconds", totals.writing + (ranks.rows() == 0 ? writing_seconds : 0)}});
    total.search_cpu_seconds += timing.search_cpu_seconds;
    total.evaluations += timing.evaluations;
  }
  writer.table("/timing/ranks", ranks);

  using Cost = Timings::Search;
  // One column at a time, since these have a row for every search.
  const auto write = [&](const std::string& path, const auto& items, const std::string& name,
                         auto member) { writer.column(path, column(name, items, member)); };
  for (const auto& [path, costs] :
       {std::pair{"/timing/searches", &timings.searches}, {"/timing/solo", &timings.solo}}) {
    write(path, *costs, "round", &Cost::round);
    write(path, *costs, costs == &timings.solo ? "trial" : "unit", &Cost::unit);
    write(path, *costs, "slot_seconds", &Cost::slot_seconds);
    write(path, *costs, "own_seconds", &Cost::own_seconds);
  }
  write("/timing/searches", timings.searches, "batch", &Cost::batch);
  write("/timing/searches", timings.searches, "rank", &Cost::rank);
  write("/timing/searches", timings.searches, "expected", &Cost::expected);

  Table errands;
  for (const auto& errand : timings.errands) {
    errands.add({{"call", errand.call},
                 {"is_job", errand.is_job},
                 {"trial", errand.trial},
                 {"arm", errand.arm},
                 {"round_size", errand.round_size},
                 {"rank", errand.rank},
                 {"report", errand.report},
                 {"bytes", errand.bytes},
                 {"seconds", errand.seconds},
                 {"serving_seconds", errand.serving_seconds}});
  }
  writer.table("/timing/errands", errands);

  Table jobs;
  for (const auto& job : timings.jobs) {
    const auto& call = timings.calls[job.call];
    jobs.add({{"call", job.call},
              {"activity", call.activity},
              {"jobs_per_rank", call.jobs_per_rank},
              {"rank", job.rank},
              {"expected", job.expected},
              {"bytes", job.bytes},
              {"seconds", job.seconds}});
  }
  writer.table("/timing/jobs", jobs);

  writer.sync();
  timings.end_phase("writing timings, and the disk");
  Table serial;
  for (const auto& [phase, seconds] : timings.serial)
    serial.add({{"phase", phase}, {"seconds", seconds}});
  writer.table("/timing/serial", serial);
  writer.attributes(
      "/timing",
      {{"total_seconds", timings.since_start.seconds()},
       {"search_seconds", timing_.search_seconds},
       {"search_cpu_seconds", total.search_cpu_seconds},
       {"evaluations", total.evaluations},
       {"slots",
        results_.empty() ? 1 : batchers_.backend().batch_size(results_.front().trial.models)},
       {"collectives", timings.totals.collectives},
       {"bytes", timings.totals.bytes}});
}

}  // namespace dxrun
