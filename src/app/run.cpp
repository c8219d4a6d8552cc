#include <fmt/format.h>

#include "app/progress_display.hpp"
#include "app/provenance.hpp"
#include "app/render.hpp"
#include "store/result_reader.hpp"
#include "study/study.hpp"

namespace dxrun {
namespace {

// Whether the output already holds this run. Throws where it holds anything else.
bool is_finished(const Setup& setup) {
  if (!is_present(setup.output)) return false;
  std::string identity;
  Problems{}.attempt([&] { identity = ResultReader{setup.output}.attribute("identity"); });
  if (identity == setup.identity) return true;
  throw InputError{
      fmt::format("{} {}; give another --out, or replace it with --force", setup.output.string(),
                  identity.empty() ? "exists and is not a readable result" : "holds another run")};
}

void print_result(const fs::path& output) {
  const ResultReader result{output};
  print_tables(result.study_tables(), "text", result.attribute("stand_in_note"));
  std::fflush(stdout);
}

}  // namespace

int run_command(const World& world, const Arguments& arguments) {
  const Stopwatch total;
  const auto setup = set_up(world, arguments);
  const auto& experiment = setup.experiment;
  const bool talks = world.is_root() && !arguments.quiet;

  Problems problems;
  bool finished = false;
  std::optional<Journal> journal;
  if (world.is_root()) {
    problems.attempt([&] {
      finished = !arguments.force && is_finished(setup);
      if (finished) return;
      fs::create_directories(fs::absolute(setup.output).parent_path());
      journal.emplace(Journal::beside(setup.output), setup.identity, arguments.force);
    });
  }
  world.agree(problems);
  if (!world.broadcast(finished ? "finished" : "").empty()) {
    if (talks)
      fmt::print(stderr, "This run is finished; --force runs it again.\nResult: {}\n",
                 setup.output.string());
    if (world.is_root()) print_result(setup.output);
    return kExitDone;
  }
  if (talks) {
    fmt::print(stderr, "{} {} on {} rank{}, back end {}\n",
               journal && journal->has_earlier_steps() ? "Resuming" : "Running", experiment.name,
               world.size(), world.size() == 1 ? "" : "s", name_of(setup.backend));
  }

  ProgressDisplay display;
  const auto listener = talks ? ProgressListener{std::ref(display)} : ProgressListener{};
  experiment.domain->train_missing(world, listener);
  Engine engine{world, setup.backend, journal ? &*journal : nullptr, listener};
  Lab lab{experiment, world, engine, listener};
  auto tables = experiment.study->run(lab);
  if (!journal) {
    engine.record(nullptr, experiment.domain->space());
    return kExitDone;
  }

  for (auto& table : tables) {
    table.notes.insert(table.notes.begin(), experiment.notes.begin(), experiment.notes.end());
    if (const auto& note = experiment.domain->stand_in_note(); !note.empty())
      table.notes.insert(table.notes.begin(), note);
  }
  ResultWriter writer{setup.output};
  writer.attributes("/", provenance(world, arguments, setup));
  writer.experiment(experiment.resolved);
  engine.record(&writer, experiment.domain->space());
  writer.study_tables(tables);
  writer.attributes("/timing", {{"total_seconds", total.seconds()}});
  writer.commit();
  journal->remove();
  print_result(setup.output);
  if (talks) fmt::print(stderr, "Result: {}\n", setup.output.string());
  return kExitDone;
}

}  // namespace dxrun
