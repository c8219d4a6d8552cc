#include "app/commands.hpp"

#include <cstdio>
#include <thread>
#include <typeinfo>

#include <fmt/format.h>

#include "app/terminal/wrap.hpp"
#include "base/build.hpp"
#include "base/error.hpp"
#include "base/sha256.hpp"
#include "parallel/stop.hpp"

namespace dxrun {
namespace {

struct Copies {
  std::string launcher;
  std::string count;
  std::string index;
};

std::optional<Copies> separate_copies(const Communicator& world) {
  if (world.size() > 1 || environment_variable("DXRUN_INDEPENDENT")) return std::nullopt;
  const auto value = [](const char* name) { return environment_variable(name).value_or(""); };
  // A batch script has SLURM_NTASKS too, but is no step. mpirun's own word comes first, because it
  // starts its daemons with srun.
  const auto in_step = value("SLURM_STEP_ID").empty() ? "" : value("SLURM_NTASKS");
  for (const auto& copies :
       {Copies{"mpirun", value("OMPI_COMM_WORLD_SIZE"), value("OMPI_COMM_WORLD_RANK")},
        Copies{"srun", value("SLURM_STEP_NUM_TASKS"), value("SLURM_PROCID")},
        Copies{"srun", in_step, value("SLURM_PROCID")},
        Copies{"mpiexec", value("PMI_SIZE"), value("PMI_RANK")}}) {
    if (!copies.count.empty()) return copies.count == "1" ? std::nullopt : std::optional{copies};
  }
  return std::nullopt;
}

// Collective. Throws a Refusal where the ranks are of different builds, or where a launcher meant
// this process as one of several and MPI made it a job of its own.
void check_launch(const Communicator& world) {
  Problems problems;
  if (const auto copies = separate_copies(world)) {
    problems.add(
        "{} started {} separate copies of one rank, not one job. Use the mpirun of this build's "
        "MPI ({}), or srun --mpi=pmix where Slurm has it. For copies that are meant to be "
        "independent, set DXRUN_INDEPENDENT=1",
        copies->launcher, copies->count, Communicator::library_version());
  }
  if (world.broadcast(Bytes{build().source_hash}) != build().source_hash) {
    problems.add("this dxrun is another build than rank 0's");
  }
  world.agree(problems);
}

// Whether another of those separate copies is the one to report it.
bool is_later_copy(const Communicator& world) {
  const auto copies = separate_copies(world);
  return copies && !copies->index.empty() && copies->index != "0";
}

int refuse(const InputError& error) {
  for (const auto& problem : error.problems()) fmt::print(stderr, "error: {}\n", problem);
  return kExitBadInput;
}

// Some libraries throw a bare std::bad_alloc, which describes itself by its name.
std::string describe(const std::exception& error) {
  return typeid(error) == typeid(std::bad_alloc) ? "Out of memory" : error.what();
}

// Ranks often fail together, and cannot agree by messages on who says so. The launcher gives those
// of a host one folder, which it removes afterwards.
bool is_first_to_fail() {
  const auto folder = environment_variable("PMIX_SERVER_TMPDIR");
  if (!folder) return true;
  const auto job = sha256_of(environment_variable("PMIX_NAMESPACE").value_or(""));
  std::error_code error;
  return fs::create_directory(fs::path{*folder} / ("dxrun-failed-" + job), error) || error;
}

}  // namespace

void flush_output() {
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0)
    throw std::runtime_error{"cannot write the output: " + last_system_error()};
}

void fail_now(const Communicator& world, const std::string& problem) {
  if (world.size() > 1 && !is_first_to_fail())
    std::this_thread::sleep_for(std::chrono::seconds{30});
  // The launcher's word on the abort may arrive first, and need not end its line.
  fmt::print(stderr, "{}error: {}\n", world.size() > 1 ? "\n" : "", problem);
  if (world.size() > 1) Communicator::abort(kExitFailed);
  std::_Exit(kExitFailed);
}

int run_alone(const std::function<int()>& command) {
  try {
    const int status = command();
    for (const auto& warning : take_warnings()) print_note(stderr, warning);
    if (status != kExitFailed) flush_output();
    return status;
  } catch (const InputError& error) {
    return refuse(error);
  } catch (const std::exception& error) {
    fmt::print(stderr, "error: {}\n", describe(error));
    return kExitFailed;
  }
}

int run_on_all_ranks(const std::function<int(const Communicator&)>& command) {
  const Communicator world;
  return run_alone([&] {
    try {
      check_launch(world);
      return command(world);
    } catch (const Stopped&) {
      if (!world.is_root()) return kExitStopped;
      fmt::print(stderr, "Stopped early. The same command goes on from here.\n");
      record_stop();
      return kExitStopped;
    } catch (const Refusal& error) {
      if (!world.is_root()) take_warnings();
      return world.is_root() && !is_later_copy(world) ? refuse(error) : kExitBadInput;
    } catch (const std::exception& error) {
      if (world.size() == 1) throw std::runtime_error{describe(error)};
      fail_now(world, fmt::format("on rank {}: {}", world.rank(), describe(error)));
    }
  });
}

}  // namespace dxrun
