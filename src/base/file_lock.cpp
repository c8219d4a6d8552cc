#include "base/file_lock.hpp"

#include <cerrno>
#include <condition_variable>
#include <csignal>
#include <fstream>

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include "base/error.hpp"

namespace dxrun {
namespace {

constexpr std::chrono::duration<double> kBeat{0.5};
constexpr int kBeatsUntilStale = 12;

// Opening and closing each time is what makes a network file system show it to other hosts.
bool write_lease(const fs::path& path, int flags, const std::string& text) {
  const int descriptor = open(path.c_str(), O_WRONLY | O_CLOEXEC | flags, 0666);
  if (descriptor < 0) return false;
  const bool written = write(descriptor, text.data(), text.size()) == std::ssize(text);
  return close(descriptor) == 0 && written;
}

std::string content_or_empty(const fs::path& path) {
  std::string text;
  std::getline(std::ifstream{path}, text, '\0');
  return text;
}

// Process ids mean the same within one boot of one host, and one container on it.
std::string scope_of_pids() {
  return fmt::format("{:.36} {} ", content_or_empty("/proc/sys/kernel/random/boot_id"),
                     fs::read_symlink("/proc/self/ns/pid").string());
}

bool holder_is_dead(const std::string& lease) {
  const auto scope = scope_of_pids();
  return lease.starts_with(scope) &&
         kill(static_cast<pid_t>(std::strtol(&lease[scope.size()], nullptr, 10)), 0) != 0 &&
         errno == ESRCH;
}

InputError cannot_write(const fs::path& path) {
  return InputError{"cannot write {}: {}", path.string(), last_system_error()};
}

}  // namespace

LockedFile::LockedFile(fs::path path)
    : path_{std::move(path)},
      lease_{path_.string() + ".lock"},
      holder_{fmt::format("{}{}\n", scope_of_pids(), getpid())} {
  if (!take_lease()) {
    throw InputError{"another job is writing {}; wait for it, or give another --out",
                     path_.string()};
  }
  heartbeat_ = std::jthread{[this](const std::stop_token& stop) { renew_until(stop); }};
  descriptor_ = open(path_.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
  if (descriptor_ < 0) throw cannot_write(path_);
}

LockedFile::~LockedFile() { close(descriptor_); }

// Only a change of content shows a living holder elsewhere, since the hosts' clocks may differ.
bool LockedFile::take_lease() const {
  if (write_lease(lease_, O_CREAT | O_EXCL, holder_)) return true;
  if (errno != EEXIST) throw cannot_write(lease_);
  const auto before = content_or_empty(lease_);
  for (int i = 0; i < kBeatsUntilStale && !holder_is_dead(before); ++i) {
    std::this_thread::sleep_for(kBeat);
    if (content_or_empty(lease_) != before) return false;
  }
  // Of several that found it stale, the last to write wins.
  if (!write_lease(lease_, O_CREAT | O_TRUNC, holder_)) throw cannot_write(lease_);
  std::this_thread::sleep_for(kBeat);
  return has_lease();
}

bool LockedFile::has_lease() const { return content_or_empty(lease_).starts_with(holder_); }

void LockedFile::renew_until(const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock{mutex};
  std::condition_variable_any pause;
  while (!pause.wait_for(lock, stop, kBeat, [&] { return stop.stop_requested(); })) {
    const double now = since_start_.seconds();
    if (has_lease() && write_lease(lease_, 0, fmt::format("{}{:.3f}\n", holder_, now)))
      renewed_at_ = now;
  }
  if (has_lease()) unlink(lease_.c_str());
}

// A lease that was renewed lately cannot have gone stale, so the file system is seldom asked.
void LockedFile::require_lease() const {
  if (since_start_.seconds() - renewed_at_ < kBeat.count() * kBeatsUntilStale / 2 || has_lease())
    return;
  throw std::runtime_error{fmt::format("another job has taken over {}", path_.string())};
}

void LockedFile::remove() {
  fs::remove(path_);
  heartbeat_ = {};
}

}  // namespace dxrun
