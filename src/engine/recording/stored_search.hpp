#pragma once

#include "engine/trial_log.hpp"
#include "store/journal.hpp"
#include "store/result_reader.hpp"

namespace dxrun {

// The searches of a finished run, which stand in for new ones. Rank 0 holds it.
class StoredSearch {
 public:
  // Copies the findings into the journal, where the engine expects them.
  StoredSearch(const ResultReader& result, Journal& journal);

  // Fills in what searching the trial would. Throws an InputError where it is not the stored one.
  History load(TrialResult& result) const;

 private:
  struct Stored {
    std::string arm;
    std::int64_t repetition = 0;
    std::string seed_list;
    std::vector<std::string> models;  // their hashes
    Tally tally;
    std::vector<Score> guided;
    History history;
    double guide_weight = kNoValue;  // where the study set one
  };

  void read_trials(const ResultReader& result);
  void read_progress(const ResultReader& result);

  std::vector<Stored> trials_;
};

}  // namespace dxrun
