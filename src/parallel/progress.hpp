#pragma once

#include <cstdint>
#include <functional>
#include <string>

namespace dxrun {

struct Progress {
  std::string activity;  // such as "searching"
  std::string unit;      // what is being counted
  std::uint64_t done = 0;
  std::uint64_t total = 0;
  std::uint64_t steps = 0;
  std::uint64_t found = 0;
  bool replayed = false;  // taken from the journal, so it says nothing about the rate
};

// Called on rank 0, first with nothing done and last with everything done.
using ProgressListener = std::function<void(const Progress&)>;

}  // namespace dxrun
