#pragma once

#include <set>

#include "engine/round.hpp"
#include "engine/spread_trials.hpp"
#include "engine/trial_log.hpp"

namespace dxrun {

// Rank 0's part in the trials whose searches go to all ranks. It partitions their rounds into
// shards, closes each round once its outcomes are in, and journals it. Each trial goes at its own
// pace, unless a batch changes the bits: then all keep in step, so that the batches are fixed.
class Coordinator {
 public:
  Coordinator(const Communicator& world, const Backend& backend, SpreadTrials& spread,
              TrialLog& log, std::span<TrialResult> stage)
      : world_{world}, backend_{backend}, spread_{spread}, log_{log}, stage_{stage} {}

  void add(std::size_t trial) { joining_.insert(trial); }
  // The result of a shard's job.
  void take(const JobResult& result);
  Worker::Orders advance(bool stopping);
  // The trials that have finished since the last call.
  std::vector<std::size_t> take_finished() { return std::exchange(finished_, {}); }
  bool is_settled() const { return rounds_.size() == idle_.size() && !spread_.has_notices(); }
  bool has_more() const { return !rounds_.empty() || !joining_.empty(); }

 private:
  TrialResult& result_of(std::size_t trial) const { return result_in(stage_, trial); }
  bool keeps_step() const { return !backend_.is_batch_invariant(); }
  std::vector<TrialNews> next_notice(bool stopping);
  void enter(std::vector<TrialNews> notice);
  void open(const std::set<std::size_t>& trials, std::vector<Job>& jobs);
  void partition_alike(std::span<const Shard::Place> places, std::vector<Job>& jobs);

  const Communicator& world_;
  const Backend& backend_;
  SpreadTrials& spread_;
  TrialLog& log_;
  std::span<TrialResult> stage_;
  std::set<std::size_t> joining_;
  std::map<std::size_t, Round> rounds_;  // by trial, for all that are active
  // Some of those trials: between two rounds, in need of more searches, and ready to be closed.
  std::set<std::size_t> idle_, undecided_, decided_;
  std::map<std::uint64_t, std::vector<Shard::Place>> shards_;  // that are out, by index
  std::size_t under_way_ = 0;                                  // the searches in those
  std::uint32_t next_shard_ = 0;
  std::vector<std::size_t> finished_;
};

}  // namespace dxrun
