#include "parallel/stop.hpp"

#include <array>
#include <atomic>
#include <csignal>
#include <limits>

#include "base/clock.hpp"

namespace dxrun {
namespace {

std::atomic<bool> signalled{false};
const Stopwatch kSinceStart;
double limit = std::numeric_limits<double>::infinity();

}  // namespace

void stop_on_signal() {
  struct sigaction action{};
  action.sa_handler = [](int) { signalled = true; };
  action.sa_flags = SA_RESTART;
  sigaction(SIGUSR1, &action, nullptr);
}

void stop_after(double seconds) { limit = seconds; }

bool stop_is_asked() { return signalled || kSinceStart.seconds() >= limit; }

void stop_if_asked(const Communicator& world) {
  std::array<std::uint64_t, 1> asked{stop_is_asked() ? 1U : 0U};
  world.reduce_or(asked);
  if (asked[0] != 0) throw Stopped{};
}

}  // namespace dxrun
