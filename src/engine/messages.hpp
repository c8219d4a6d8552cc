#pragma once

#include "engine/trial.hpp"
#include "parallel/communicator.hpp"

namespace dxrun {

// What one or more rounds changed in one trial.
struct TrialUpdate {
  std::uint64_t trial = 0;
  Tally tally;
  std::vector<Addition> additions;  // to the guide, in order
  std::vector<float> notes;
  // These follow from the above, in ActiveTrial::apply.
  TrialState state = TrialState::kUnderWay;
  std::vector<Score> guided;
  std::vector<History::Point> curve;
  // The journal's records; 0 for none. There, `additions` is empty.
  std::uint64_t findings_at = 0;
  std::uint64_t additions_at = 0;
};

// What a rank tells rank 0 of an errand. The parts that only go into the journal are packed.
struct Report {
  std::uint64_t index = 0;
  double seconds = 0;
  Bytes bytes;  // a job's result, or a search's findings
  Bytes additions;
  Bytes costs;
  std::vector<TrialUpdate> update;  // one for a search, none for a job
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

// Boost.Serialization, for vectors of Outcome, Finding, Addition, FindingBlock and the types above.
template <class Item>
Bytes pack(const std::vector<Item>& items);
template <class Item>
std::vector<Item> unpack(std::string_view bytes);
// A smaller form of what pack() gave, which unpack() takes too.
Bytes squeezed(const Bytes& packed);

}  // namespace dxrun
