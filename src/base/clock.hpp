#pragma once

#include <chrono>
#include <ctime>
#include <optional>

namespace dxrun {

class Stopwatch {
 public:
  double seconds() const {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  }
  double cpu_seconds() const { return cpu_now() - cpu_start_; }

  // That of the rank's Python process, whose work counts as the rank's own.
  static inline std::optional<clockid_t> worker_clock;

 private:
  static double cpu_now() {
    timespec of_worker{};
    if (worker_clock) clock_gettime(*worker_clock, &of_worker);
    return (static_cast<double>(std::clock()) / CLOCKS_PER_SEC) +
           static_cast<double>(of_worker.tv_sec) + (1e-9 * static_cast<double>(of_worker.tv_nsec));
  }

  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  double cpu_start_ = cpu_now();
};

}  // namespace dxrun
