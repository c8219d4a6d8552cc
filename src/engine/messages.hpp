#pragma once

#include "engine/trial.hpp"
#include "engine/world.hpp"

namespace dxrun {

// What a round changed in one trial.
struct TrialUpdate {
  std::uint64_t trial = 0;
  Tally tally;
  std::uint64_t findings_at = 0;    // the journal's record of the round's findings; 0 for none
  std::vector<Addition> additions;  // to the guide, in order
};

struct PlannedTrial {
  std::string arm;
  int repetition = 0;
  std::uint64_t seeds = 0;
  std::string models;  // a hash of theirs
};

struct JobResult {
  std::uint64_t job = 0;
  Bytes bytes;
  double seconds = 0;
};

// Boost.Serialization, for vectors of Outcome, Finding and the types above.
template <class Item>
Bytes pack(const std::vector<Item>& items);
template <class Item>
std::vector<Item> unpack(const Bytes& bytes);

}  // namespace dxrun
