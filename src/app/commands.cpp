#include "app/commands.hpp"

#include <cstdio>

#include <fmt/format.h>

#include "app/launch.hpp"
#include "parallel/stop.hpp"

namespace dxrun {
namespace {

int refuse(const InputError& error) {
  for (const auto& problem : error.problems()) fmt::print(stderr, "error: {}\n", problem);
  return kExitBadInput;
}

}  // namespace

int run_alone(const std::function<int()>& command) {
  try {
    const int status = command();
    if (std::fflush(stdout) != 0)
      throw std::runtime_error{"cannot write the output: " + last_system_error()};
    return status;
  } catch (const InputError& error) {
    return refuse(error);
  } catch (const std::exception& error) {
    fmt::print(stderr, "error: {}\n", error.what());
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
      if (world.is_root())
        fmt::print(stderr, "Stopped early. The same command goes on from here.\n");
      return kExitStopped;
    } catch (const Refusal& error) {
      return world.is_root() && !is_later_copy(world) ? refuse(error) : kExitBadInput;
    } catch (const std::exception& error) {
      if (world.size() == 1) throw std::runtime_error{error.what()};
      fmt::print(stderr, "error: on rank {}: {}\n", world.rank(), error.what());
      Communicator::abort(kExitFailed);
    }
  });
}

}  // namespace dxrun
