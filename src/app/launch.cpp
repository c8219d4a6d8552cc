#include "app/launch.hpp"

#include <fmt/format.h>

#include "base/build.hpp"
#include "base/files.hpp"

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

}  // namespace

void check_launch(const Communicator& world) {
  Problems problems;
  if (const auto copies = separate_copies(world)) {
    problems.add(
        fmt::format("{} started {} separate copies of one rank, not one job. Use the mpirun of "
                    "this build's MPI ({}), or "
                    "srun --mpi=pmix where Slurm has it. For copies that are meant to be "
                    "independent, set DXRUN_INDEPENDENT=1",
                    copies->launcher, copies->count, Communicator::library_version()));
  }
  if (world.broadcast(Bytes{build().source_hash}) != build().source_hash) {
    problems.add("this dxrun is another build than rank 0's");
  }
  world.agree(problems);
}

bool is_later_copy(const Communicator& world) {
  const auto copies = separate_copies(world);
  return copies && !copies->index.empty() && copies->index != "0";
}

}  // namespace dxrun
