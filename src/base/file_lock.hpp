#pragma once

#include <atomic>
#include <thread>

#include "base/clock.hpp"
#include "base/files.hpp"

namespace dxrun {

// An open file that only one process has at a time, also across hosts. Its holder keeps rewriting
// a lease beside it, FILE.lock, and another process takes over a lease that has stopped changing.
class LockedFile {
 public:
  // Creates the file if need be. Throws an InputError where another process holds it.
  explicit LockedFile(fs::path path);
  ~LockedFile();

  int descriptor() const { return descriptor_; }
  // Throws if another process has taken over, as it may while this one is suspended.
  void require_lease() const;
  // Deletes the file and gives up the lease.
  void remove();

 private:
  bool take_lease() const;
  bool has_lease() const;
  void renew_until(const std::stop_token& stop);

  fs::path path_;
  fs::path lease_;
  std::string holder_;  // the first line of this process's lease
  int descriptor_ = -1;
  Stopwatch since_start_;
  std::atomic<double> renewed_at_ = 0;
  std::jthread heartbeat_;
};

}  // namespace dxrun
