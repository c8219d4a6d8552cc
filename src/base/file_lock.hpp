#pragma once

#include <thread>

#include "base/files.hpp"

namespace dxrun {

// An open file that only one process has at a time. It is free again when that process dies.
class LockedFile {
 public:
  // Creates the file if need be. Throws an InputError where another process holds it.
  explicit LockedFile(const fs::path& path);
  LockedFile(const LockedFile&) = delete;
  LockedFile& operator=(const LockedFile&) = delete;
  ~LockedFile();

  int descriptor() const { return descriptor_; }

 private:
  // For file systems without locks: a file beside it, which its holder keeps rewriting.
  bool take_lease();

  int descriptor_ = -1;
  fs::path lease_;
  std::jthread heartbeat_;
};

}  // namespace dxrun
