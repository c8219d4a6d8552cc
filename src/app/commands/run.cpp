#include <thread>

#include <fmt/chrono.h>
#include <fmt/format.h>

#include "app/progress_display.hpp"
#include "app/render.hpp"
#include "app/setup.hpp"
#include "app/terminal/wrap.hpp"
#include "backend/lanes/lanes.hpp"
#include "base/activity.hpp"
#include "base/build.hpp"
#include "base/error.hpp"
#include "base/machine.hpp"
#include "engine/recording/recording.hpp"
#include "experiment/domain/domain.hpp"
#include "experiment/preflight.hpp"
#include "experiment/study.hpp"
#include "parallel/stop.hpp"
#include "store/result_reader.hpp"
#include "study/outcomes/outcomes.hpp"
#include "study/replication/verdict.hpp"
#include "study/tables/checks.hpp"
#include "study/tables/tables.hpp"

namespace dxrun {
namespace {

// The result file's root attributes.
Row provenance(const Communicator& world, const Arguments& arguments, const Setup& setup) {
  const auto& note = setup.experiment.domain->stand_ins.note;
  const auto now = std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now());
  return {{"name", setup.experiment.name},
          {"identity", setup.identity.hex()},
          {"stand_in", note.empty() ? 0 : 1},
          {"stand_in_note", note},
          {"backend", setup.backend->name()},
          {"backend_identity", setup.backend->identity()},
          {"device", setup.backend->device()},
          {"simd", setup.backend->instruction_set()},
          {"ranks", world.size()},
          {"version", std::string{build().version}},
          {"commit", std::string{build().commit}},
          {"build", std::string{build().source_hash}},
          {"libraries", fmt::format("{}; {}; LibTorch {}; {}; compiler {}",
                                    Communicator::library_version(), hdf5_version(),
                                    build().torch_version, lanes::library_version(), __VERSION__)},
          {"cpu", cpu_name()},
          {"finished", fmt::format("{:%FT%TZ}", now)},
          {"command_line", arguments.command_line}};
}

// Whether the output already holds this run. Throws where it holds anything else.
bool is_finished(const Setup& setup) {
  if (!is_present(setup.output)) return false;
  std::string identity;
  Problems{}.attempt([&] { identity = ResultReader{setup.output}.attribute("identity"); });
  if (identity == setup.identity.hex()) return true;
  throw InputError{"{} {}; give another --out, or replace it with --force", setup.output.string(),
                   identity.empty() ? "exists and is not a readable result" : "holds another run"};
}

// Leaves `journal` empty where the run is finished.
void open_journal(const Arguments& arguments, const Setup& setup, std::optional<Journal>& journal) {
  const auto path = Journal::beside(setup.output);
  const auto open = [&] {
    fs::create_directories(fs::absolute(path).parent_path());
    journal.emplace(path, setup.identity, arguments.force, setup.experiment.domain->stand_ins.note);
  };
  if (arguments.force || !is_finished(setup)) {
    open();
  } else if (is_present(path)) {
    Problems{}.attempt(open);  // left by a kill just after the result was put in place
  }
  // Another job may also have finished while this one took the journal.
  if (!journal || arguments.force || !is_present(setup.output)) return;
  journal->remove();
  journal.reset();
  is_finished(setup);
}

void write_result(WorkQueue& queue, const Arguments& arguments, const Setup& setup,
                  const ResultReader* source, Engine& engine, const Table& preflight,
                  const std::vector<Table>& tables) {
  const Activity activity{"writing the result"};
  const auto& experiment = setup.experiment;
  const auto& world = queue.world();
  const Stopwatch watch;
  const auto fail = [&](const std::string& cause) {
    fail_now(world, fmt::format("cannot write {}: {}; the journal is kept, and the same command "
                                "finishes the run",
                                setup.output.string(), cause));
  };
  ResultWriter writer{setup.output, fail};
  writer.attributes("/", provenance(world, arguments, setup));
  if (source != nullptr) writer.attributes("/", {{"measured_from", source->attribute("digest")}});
  writer.experiment(experiment.resolved);
  writer.table("/data", experiment.domain->splits.table());
  writer.table("/preflight", preflight);
  record_tables(writer, engine);
  record_findings(&writer, queue, engine, experiment.domain->space, experiment.keep_inputs);
  writer.study_tables(tables);
  world.timings().totals.writing += watch.seconds();
  record_timing(&writer, world, engine);
  writer.commit();
}

// Returns the exit status.
int print_result(const fs::path& output) {
  const ResultReader result{output};
  const auto tables = result.study_tables();
  print_tables(without_details(tables), "text", result.attribute("stand_in_note"));
  flush_output();
  // Open MPI 5 forwards output in pieces, and moves half a line to standard error if something
  // arrives there between two of them. Nothing says when it has taken the last piece.
  if (environment_variable("PMIX_RANK"))
    std::this_thread::sleep_for(std::chrono::milliseconds{150});
  return overall_verdict(checks_in(tables)) == "pass" ? kExitDone : kExitNotPassed;
}

}  // namespace

int run_command(const Communicator& world, const Arguments& arguments) {
  return carry_out(world, arguments, set_up(world, arguments), nullptr);
}

int carry_out(const Communicator& world, const Arguments& arguments, const Setup& setup,
              const ResultReader* source) {
  const auto& experiment = setup.experiment;
  const bool talks = world.is_root() && !arguments.quiet;

  Problems problems;

  std::optional<Journal> journal;
  if (world.is_root()) problems.attempt([&] { open_journal(arguments, setup, journal); });
  world.agree(problems);
  if (!world.broadcast(journal ? "" : "finished").empty()) {
    const int status = world.is_root() ? print_result(setup.output) : kExitDone;
    if (talks)
      fmt::print(stderr, "This run is finished; --force runs it again.\nResult: {}\n",
                 setup.output.string());
    return status;
  }
  if (talks) {
    fmt::print(stderr, "{} {} on {} rank{}, back end {}\n",
               journal && journal->has_earlier_steps() ? "Resuming" : "Running", experiment.name,
               world.size(), world.size() == 1 ? "" : "s", setup.backend->name());
  }

  WorkQueue queue{world, talks ? ProgressListener{ProgressDisplay{}} : ProgressListener{},
                  journal ? &*journal : nullptr};
  auto& domain = *experiment.domain;
  domain.models = train_missing(domain, std::move(domain.models), queue).models;
  experiment.validities.train(queue, *experiment.domain);
  Engine engine{queue, *setup.backend};
  const auto checked = print_preflight(world, experiment, engine.batchers(), arguments.quiet);
  if (world.is_root() && source == nullptr) {
    if (const auto note = idle_ranks_note(experiment, *setup.backend, world.size()); !note.empty())
      print_note(stderr, note);
  }
  StudyContext context{experiment, queue, engine};
  std::vector<Table> tables;
  try {
    if (source != nullptr) {
      std::unique_ptr<const StoredSearch> stored;
      if (journal)
        problems.attempt([&] { stored = std::make_unique<const StoredSearch>(*source, *journal); },
                         arguments.subject + ": ");
      world.agree(problems);
      engine.use_stored(std::move(stored));
    }
    tables = experiment.study->run(context);
  } catch (const Stopped&) {
    if (journal) journal->sync();
    throw;
  } catch (const Refusal&) {
    if (source != nullptr && journal) journal->remove();  // it holds only copies
    throw;
  }
  if (!journal) {
    record_findings(nullptr, queue, engine, experiment.domain->space, experiment.keep_inputs);
    record_timing(nullptr, world, engine);
    return kExitDone;
  }
  world.timings().end_phase("studies");

  compare_with_published(experiment, tables);
  if (std::ranges::count(tables, "outcomes", &Table::name) == 0)
    tables.push_back(outcome_table(engine.results()));
  // A study with checks says itself what its searches show.
  if (checks_in(tables).empty())
    std::ranges::move(caveats(experiment, engine), std::back_inserter(tables.front().notes));
  std::ranges::move(take_warnings(), std::back_inserter(tables.front().notes));
  for (auto notes = experiment.notes; auto& table : tables) {
    table.notes.insert(table.notes.begin(), notes.begin(), notes.end());
    // Only the first table has the warnings.
    std::erase_if(notes, [](const std::string& note) { return note.starts_with("warning: "); });
    if (const auto& note = experiment.domain->stand_ins.note; !note.empty())
      table.notes.insert(table.notes.begin(), note);
  }
  write_result(queue, arguments, setup, source, engine, checked, tables);
  journal->remove();
  const int status = print_result(setup.output);
  if (talks) fmt::print(stderr, "Result: {}\n", setup.output.string());
  return status;
}

}  // namespace dxrun
