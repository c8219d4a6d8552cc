#include <algorithm>
#include <thread>

#include <fmt/format.h>

#include "app/progress_display.hpp"
#include "app/render.hpp"
#include "app/setup.hpp"
#include "base/text.hpp"
#include "experiment/preflight.hpp"

namespace dxrun {
namespace {

std::string memory_of_node(const Estimate& cost) {
  const auto ranks = std::max(1U, std::thread::hardware_concurrency());
  const double own = cost.memory_bytes - cost.shared_bytes;
  return fmt::format("  node    {} with {} ranks, one a CPU: they share {}, and each takes {}",
                     format_bytes(cost.shared_bytes + (ranks * own)), ranks,
                     format_bytes(cost.shared_bytes), format_bytes(own));
}

}  // namespace

int check_command(const Communicator& world, const Arguments& arguments) {
  const auto setup = set_up(world, arguments);
  const auto& experiment = setup.experiment;
  WorkQueue queue{world, ProgressDisplay{}};
  const auto cost = estimate(queue, experiment, *setup.backend);
  if (!world.is_root()) return kExitDone;
  BatcherCache batchers{*setup.backend};
  print_preflight(world, experiment, batchers, /*quiet=*/false);

  Table table{"trials",
              fmt::format("{} is valid: {} trials on back end {}", arguments.subject,
                          experiment.arms.size() * experiment.repetitions, setup.backend->name())};
  for (const auto& arm : experiment.arms) {
    table.add(
        {{"arm", arm.name}, {"repetitions", experiment.repetitions}, {"seeds", arm.seeds.count}});
  }

  table.notes = {"Estimated from a few searches on this machine:",
                 fmt::format("  time    {} of one core, divided among the ranks",
                             format_duration(cost.search_seconds + cost.training_seconds)),
                 fmt::format("  memory  {} a rank, of which {} is coverage",
                             format_bytes(cost.memory_bytes), format_bytes(cost.coverage_bytes)),
                 memory_of_node(cost),
                 fmt::format("  disk    up to {}", format_bytes(cost.disk_bytes))};
  if (cost.cut_short)
    table.notes.front() = "Estimated from a few searches that were cut short, so expect more:";
  if (cost.training_seconds > 0) {
    table.notes.insert(
        table.notes.begin() + 2,
        fmt::format("          {} of that is training, which the cache saves next time",
                    format_duration(cost.training_seconds)));
  }
  print_tables({&table, 1}, "text", experiment.domain->stand_ins.note);
  // Scripts read this line, so it is no note that could be wrapped.
  fmt::print("Output: {}{}\n", setup.output.string(), is_present(setup.output) ? " (exists)" : "");
  return kExitDone;
}

}  // namespace dxrun
