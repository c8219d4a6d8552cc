#include "base/file_lock.hpp"

#include <cerrno>
#include <condition_variable>
#include <random>

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.hpp"

namespace dxrun {
namespace {

constexpr std::chrono::milliseconds kBeat{500};
constexpr int kBeatsUntilStale = 12;

bool still_named(int descriptor, const fs::path& path) {
  struct stat opened{};
  struct stat named{};
  return fstat(descriptor, &opened) == 0 && stat(path.c_str(), &named) == 0 &&
         opened.st_ino == named.st_ino;
}

// Opening and closing each time is what makes a network file system show it to other hosts.
bool write_beat(const fs::path& path, int flags, const std::string& text) {
  const int descriptor = open(path.c_str(), O_WRONLY | O_CLOEXEC | flags, 0666);
  if (descriptor < 0) return false;
  const bool written = write(descriptor, text.data(), text.size()) == std::ssize(text);
  return close(descriptor) == 0 && written;
}

std::string read_beat(const fs::path& path) {
  std::string text;
  Problems{}.attempt([&] { text = read_file(path); });
  return text;
}

}  // namespace

LockedFile::LockedFile(const fs::path& path) {
  // A holder that finishes deletes the file, and a lock on that would exclude nobody.
  while (descriptor_ < 0 || !still_named(descriptor_, path)) {
    if (descriptor_ >= 0) close(descriptor_);
    descriptor_ = open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (descriptor_ < 0)
      throw InputError{fmt::format("cannot write {}: {}", path.string(), last_system_error())};
    if (heartbeat_.joinable() || flock(descriptor_, LOCK_EX | LOCK_NB) == 0) continue;
    const bool held = errno == EWOULDBLOCK;
    lease_ = path.string() + ".lock";
    if (!held && take_lease()) continue;
    close(descriptor_);
    throw InputError{fmt::format("another job is writing {}; wait for it, or give another --out",
                                 path.string())};
  }
}

// Only a change of content shows a living holder, since the hosts' clocks may differ.
bool LockedFile::take_lease() {
  const auto beat = [token = std::random_device{}()](std::uint64_t count) {
    return fmt::format("{:08x} {:016x}\n", token, count);
  };
  if (!write_beat(lease_, O_CREAT | O_EXCL, beat(0))) {
    const auto before = read_beat(lease_);
    for (int i = 0; i < kBeatsUntilStale; ++i) {
      std::this_thread::sleep_for(kBeat);
      if (read_beat(lease_) != before) return false;
    }
    // Of several that found it stale, the last to write wins.
    const bool written = write_beat(lease_, O_CREAT | O_TRUNC, beat(0));
    std::this_thread::sleep_for(kBeat);
    if (written && read_beat(lease_) != beat(0)) return false;
  }
  heartbeat_ = std::jthread{[this, beat](const std::stop_token& stop) {
    std::mutex mutex;
    std::unique_lock lock{mutex};
    std::condition_variable_any pause;
    for (std::uint64_t count = 1;
         !pause.wait_for(lock, stop, kBeat, [&] { return stop.stop_requested(); }); ++count) {
      write_beat(lease_, 0, beat(count));
    }
    std::error_code ignored;
    fs::remove(lease_, ignored);
  }};
  return true;
}

LockedFile::~LockedFile() { close(descriptor_); }

}  // namespace dxrun
