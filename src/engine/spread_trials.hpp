#pragma once

#include <map>

#include "engine/active_trial.hpp"
#include "engine/searcher.hpp"
#include "parallel/communicator.hpp"
#include "parallel/job.hpp"

namespace dxrun {

// Some searches that can share a batcher, as the argument of a job. Its result is their outcomes.
struct Shard {
  struct Place {
    std::uint64_t trial = 0;
    std::uint64_t position = 0;
  };

  std::vector<Place> places;
  double share_each = 1;      // of a rank, for a search that has not ended
  std::uint64_t notices = 0;  // that a rank must have taken in before it starts them
};

// What rank 0 tells all ranks about a trial. A notice is a list of these.
struct TrialNews {
  TrialUpdate update;
  bool joins = false;   // it is new to them, and the update has all that it has done so far
  bool merges = false;  // its round has covered items, which only the ranks that found them know
};

// One rank's part in the trials whose searches go to all ranks. It keeps a copy of each one's
// guides and corpus up to date, and searches the shards that it is given.
class SpreadTrials {
 public:
  SpreadTrials(const Communicator& world, Searcher& searcher, Calibrations& calibrations,
               std::span<TrialResult> stage)
      : world_{world}, searcher_{searcher}, calibrations_{calibrations}, stage_{stage} {}

  void start(const Job& job);
  // After a turn of the searcher, adds the jobs that have ended.
  void go_on(std::vector<JobResult>& ended);
  // That of the set of models with the most, since the searcher runs one at a time.
  double load() const;

  void hear(std::vector<TrialNews> notice) { notices_.push_back(std::move(notice)); }
  // Takes in the oldest notice, if its bitmaps have merged, and returns it with its updates
  // complete. All ranks reduce in the order of the notices, and search on meanwhile.
  std::optional<std::vector<TrialNews>> take_in();
  bool has_notices() const { return !notices_.empty(); }
  std::uint64_t notices_taken() const { return notices_taken_; }

  // Until it has finished.
  ActiveTrial& active(std::size_t trial) { return copies_.at(trial).active; }

 private:
  struct Copy {
    ActiveTrial active;
    std::map<std::size_t, std::vector<Addition>> kept;  // of this rank's searches, by position
  };
  struct HeldShard {
    Job job;
    Shard shard;
    std::vector<Task> tasks;  // empty until it has begun
    std::vector<Outcome> outcomes;
    std::size_t ended = 0;  // the outcomes before the first that has not
  };

  TrialResult& result_of(std::size_t trial) const { return result_in(stage_, trial); }
  const Trial& first_trial(const HeldShard& held) const;
  void begin_shards();
  JobResult end(HeldShard& held);
  Bitmap own_gains(std::span<const TrialNews> notice) const;

  const Communicator& world_;
  Searcher& searcher_;
  Calibrations& calibrations_;
  std::span<TrialResult> stage_;
  std::map<std::size_t, Copy> copies_;  // by trial
  std::list<HeldShard> shards_;
  std::deque<std::vector<TrialNews>> notices_;
  std::uint64_t notices_taken_ = 0;
  std::optional<Bitmap> gains_;  // of the oldest notice, from the start of their reduction
};

}  // namespace dxrun
