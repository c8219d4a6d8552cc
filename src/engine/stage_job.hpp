#pragma once

#include <bit>
#include <cstdint>

namespace dxrun {

// A job of a stage, as its index tells it.
struct StageJob {
  static constexpr auto kActivity = "measuring";  // the name of their call of the work queue
  static constexpr std::uint32_t kSearch = 0;     // of a whole local trial
  static constexpr std::uint32_t kShard = 1;
  static constexpr std::uint32_t kYield = 2;
  static constexpr std::uint32_t kFirstModel = 3;  // its measures; the other models' follow

  std::uint32_t trial = 0;  // its row in /trials, or else the shard's number
  std::uint32_t part = kSearch;

  static StageJob of(std::uint64_t index) { return std::bit_cast<StageJob>(index); }
  std::uint64_t index() const { return std::bit_cast<std::uint64_t>(*this); }
};

}  // namespace dxrun
