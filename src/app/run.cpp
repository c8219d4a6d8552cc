#include <thread>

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
  print_tables(without_details(result.study_tables()), "text", result.attribute("stand_in_note"));
  std::fflush(stdout);
  // Open MPI 5 forwards output in pieces, and moves half a line to standard error if something
  // arrives there between two of them. Nothing says when it has taken the last piece.
  if (environment_variable("PMIX_RANK"))
    std::this_thread::sleep_for(std::chrono::milliseconds{150});
}

}  // namespace

int run_command(const World& world, const Arguments& arguments) {
  return carry_out(world, arguments, set_up(world, arguments), nullptr);
}

int carry_out(const World& world, const Arguments& arguments, const Setup& setup,
              const ResultReader* source) {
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
    if (world.is_root()) print_result(setup.output);
    if (talks)
      fmt::print(stderr, "This run is finished; --force runs it again.\nResult: {}\n",
                 setup.output.string());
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
  std::vector<Table> tables;
  try {
    if (source != nullptr) {
      std::unique_ptr<const StoredSearch> stored;
      if (journal)
        problems.attempt([&] { stored = std::make_unique<const StoredSearch>(*source, *journal); },
                         arguments.subject + ": ");
      world.agree(problems);
      engine.recall_from(std::move(stored));
    }
    tables = experiment.study->run(lab);
  } catch (const Refusal&) {
    if (source != nullptr && journal) journal->remove();  // it holds only copies
    throw;
  }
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
  if (source != nullptr) writer.attributes("/", {{"measured_from", source->attribute("digest")}});
  writer.experiment(experiment.resolved);
  writer.table("/data", experiment.domain->data_table());
  engine.record(&writer, experiment.domain->space());
  writer.study_tables(tables);
  writer.attributes("/timing", {{"total_seconds", setup.since_start.seconds()}});
  writer.commit();
  journal->remove();
  print_result(setup.output);
  if (talks) fmt::print(stderr, "Result: {}\n", setup.output.string());
  return kExitDone;
}

}  // namespace dxrun
