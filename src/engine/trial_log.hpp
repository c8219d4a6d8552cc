#pragma once

#include "engine/active_trial.hpp"
#include "engine/finding_stream.hpp"
#include "store/journal.hpp"

namespace dxrun {

// An update whose bulk is ready for the journal, which passes it on without opening it.
struct PackedUpdate {
  TrialUpdate update;  // without its findings and additions
  std::vector<FindingRecord> findings;
  Bytes additions;  // empty for none, and once the trial has finished
};

PackedUpdate pack_update(TrialUpdate update, bool compress);

// What rank 0 knows of a trial beyond its result.
struct History {
  struct Record {
    std::uint64_t place;  // in the journal
    std::uint64_t rows;
  };

  std::vector<Record> findings;
  std::vector<std::uint64_t> additions_at;
  std::vector<CurvePoint> curve;
};

// An update as the journal keeps it.
struct LoggedUpdate {
  TrialUpdate update;
  std::vector<History::Record> findings;
  std::uint64_t additions_at = 0;  // 0 for none
};

// Rank 0's account of the searches. Findings and the guides' additions lie in the journal.
class TrialLog {
 public:
  // `journal` is null off rank 0, where the histories stay empty.
  TrialLog(Journal* journal, std::vector<TrialResult>& results)
      : journal_{journal}, results_{results} {}

  // Makes room for the results that have been added, and enters what earlier attempts did of them.
  void catch_up();
  // Journals the updates as one step, and enters them into the histories and the results.
  void append(std::vector<PackedUpdate> updates);

  History& operator[](std::size_t trial) { return histories_.at(trial); }
  const History& operator[](std::size_t trial) const { return histories_.at(trial); }
  // For a job that reads the trial's findings.
  std::vector<std::uint64_t> finding_records(std::size_t trial) const;
  std::vector<Addition> additions(std::size_t trial) const;

 private:
  void enter(LoggedUpdate logged);

  Journal* journal_;
  std::vector<TrialResult>& results_;
  std::vector<History> histories_;
};

}  // namespace dxrun
