#include "parallel/stop.hpp"

#include <atomic>
#include <csignal>
#include <limits>

#include "base/clock.hpp"

namespace dxrun {
namespace {

std::atomic<bool> signalled{false};
const Stopwatch kSinceStart;
double limit = std::numeric_limits<double>::infinity();
fs::path stop_file;
double next_look = 0;  // for it, since a shared file system is slow to ask

}  // namespace

void stop_on_signal() {
  struct sigaction action{};
  action.sa_handler = [](int) { signalled = true; };
  action.sa_flags = SA_RESTART;
  sigaction(SIGUSR1, &action, nullptr);
}

void stop_after(double seconds) { limit = seconds; }

void stop_on_file(const fs::path& file) { stop_file = file; }

void record_stop() {
  if (!stop_file.empty()) write_file(stop_file, "unfinished\n");
}

bool stop_is_asked() {
  const double now = kSinceStart.seconds();
  if (!stop_file.empty() && now >= next_look) {
    next_look = now + 1;
    if (is_present(stop_file)) signalled = true;
  }
  return signalled || now >= limit;
}

}  // namespace dxrun
