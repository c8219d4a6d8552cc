// Preloaded into each rank, this gives it a core of its own that is DXRUN_SLOWDOWN times slower
// than the real ones, so that many ranks can share a few. From MPI_Init on, the main thread sleeps
// off the difference, and its steady clock shows the time that has passed on the slow core.
#include <algorithm>
#include <cstdlib>
#include <ctime>

#include <dlfcn.h>
#include <mpi.h>

namespace {

int system_clock_gettime(clockid_t clock, timespec* time) {
  static const auto real =
      reinterpret_cast<decltype(&clock_gettime)>(dlsym(RTLD_NEXT, "clock_gettime"));
  return real(clock, time);
}

double read(clockid_t clock) {
  timespec time{};
  system_clock_gettime(clock, &time);
  return static_cast<double>(time.tv_sec) + (1e-9 * static_cast<double>(time.tv_nsec));
}

timespec to_timespec(double seconds) {
  const auto whole = static_cast<time_t>(seconds);
  return {whole, static_cast<long>(1e9 * (seconds - static_cast<double>(whole)))};
}

class SlowCore {
 public:
  explicit SlowCore(double slowdown) : slowdown_{slowdown} {}

  // Returns once the slow core would have done the work so far, and then idled for so long.
  void catch_up(double idle_seconds) {
    constexpr double kShortestSleep = 1e-3;
    const double owed = slowdown_ * (read(CLOCK_THREAD_CPUTIME_ID) - worked_ + idle_seconds);
    const double now = read(CLOCK_MONOTONIC);
    // Time that was lost to a wait for the disk, a lock or a real core is not made up for.
    reached_ = std::max(now, reached_ + owed);
    if (const auto until = to_timespec(reached_); reached_ > now + kShortestSleep)
      clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, nullptr);
    worked_ = read(CLOCK_THREAD_CPUTIME_ID);
    woken_ = read(CLOCK_MONOTONIC);
  }

  // Other ranks empty the caches during each sleep, so a look at the clock seldom causes one.
  double seconds() {
    constexpr double kLongestRun = 5e-3;
    if (read(CLOCK_MONOTONIC) > woken_ + kLongestRun) catch_up(0);
    return origin_ + ((reached_ - origin_) / slowdown_) + read(CLOCK_THREAD_CPUTIME_ID) - worked_;
  }

 private:
  double slowdown_;
  double origin_ = read(CLOCK_MONOTONIC);
  double reached_ = origin_;  // the real time at which the slow core gets to the last catching up
  double woken_ = origin_;
  double worked_ = read(CLOCK_THREAD_CPUTIME_ID);
};

thread_local SlowCore* core = nullptr;

// No other rank may see a message before the work that made it is due.
template <class... Arguments>
int paced(int (*call)(Arguments...), auto... arguments) {
  if (core != nullptr) core->catch_up(0);
  return call(arguments...);
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming,*-inconsistent-declaration-parameter-name)
#pragma GCC visibility push(default)
extern "C" {

int clock_gettime(clockid_t clock, timespec* time) noexcept {
  if (core == nullptr || clock != CLOCK_MONOTONIC) return system_clock_gettime(clock, time);
  *time = to_timespec(core->seconds());
  return 0;
}

int nanosleep(const timespec* duration, timespec* left) {
  if (core == nullptr) return clock_nanosleep(CLOCK_MONOTONIC, 0, duration, left) == 0 ? 0 : -1;
  core->catch_up(static_cast<double>(duration->tv_sec) +
                 (1e-9 * static_cast<double>(duration->tv_nsec)));
  return 0;
}

int MPI_Init(int* count, char*** words) {
  const int status = PMPI_Init(count, words);
  // NOLINTNEXTLINE(concurrency-mt-unsafe)
  if (const char* slowdown = std::getenv("DXRUN_SLOWDOWN")) {
    static SlowCore own{std::strtod(slowdown, nullptr)};
    core = &own;
  }
  return status;
}

int MPI_Isend(const void* data, int count, MPI_Datatype type, int to, int tag, MPI_Comm ranks,
              MPI_Request* request) {
  return paced(PMPI_Isend, data, count, type, to, tag, ranks, request);
}

int MPI_Improbe(int from, int tag, MPI_Comm ranks, int* found, MPI_Message* message,
                MPI_Status* status) {
  return paced(PMPI_Improbe, from, tag, ranks, found, message, status);
}

int MPI_Test(MPI_Request* request, int* done, MPI_Status* status) {
  return paced(PMPI_Test, request, done, status);
}

int MPI_Ibarrier(MPI_Comm ranks, MPI_Request* request) {
  return paced(PMPI_Ibarrier, ranks, request);
}

int MPI_Ibcast(void* data, int count, MPI_Datatype type, int root, MPI_Comm ranks,
               MPI_Request* request) {
  return paced(PMPI_Ibcast, data, count, type, root, ranks, request);
}

int MPI_Iallreduce(const void* from, void* to, int count, MPI_Datatype type, MPI_Op operation,
                   MPI_Comm ranks, MPI_Request* request) {
  return paced(PMPI_Iallreduce, from, to, count, type, operation, ranks, request);
}

int MPI_Igather(const void* from, int count, MPI_Datatype type, void* to, int each,
                MPI_Datatype to_type, int root, MPI_Comm ranks, MPI_Request* request) {
  return paced(PMPI_Igather, from, count, type, to, each, to_type, root, ranks, request);
}

int MPI_Igatherv(const void* from, int count, MPI_Datatype type, void* to, const int* counts,
                 const int* places, MPI_Datatype to_type, int root, MPI_Comm ranks,
                 MPI_Request* request) {
  return paced(PMPI_Igatherv, from, count, type, to, counts, places, to_type, root, ranks, request);
}
}
#pragma GCC visibility pop
// NOLINTEND(readability-identifier-naming,*-inconsistent-declaration-parameter-name)
