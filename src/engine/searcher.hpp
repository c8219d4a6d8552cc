#pragma once

#include <deque>
#include <list>

#include "engine/trial.hpp"
#include "parallel/timings.hpp"
#include "search/batching/batcher_cache.hpp"

namespace dxrun {

// All searches that one rank has in hand. It runs the set of models that has the most, so that the
// others' slots fill up meanwhile.
class Searcher {
 public:
  // Both must stay in place until the outcome has ended.
  using Search = std::pair<const Task*, Outcome*>;

  Searcher(BatcherCache& batchers, Timings::Totals& totals)
      : batchers_{batchers}, totals_{totals} {}

  // Searches that can share that trial's batcher. Where a batch changes the bits, they share the
  // slots with no others.
  void submit(const Trial& trial, std::vector<Search> group);
  bool has_searches() const { return !queues_.empty(); }
  // One pass.
  void turn();

 private:
  struct Queue {
    Trial trial;  // the first that it was for
    bool observes;
    std::deque<std::vector<Search>> groups;  // that the batcher does not yet have
    std::size_t waiting = 0;                 // in those
    std::shared_ptr<Batcher> batcher;        // null before its first turn

    std::size_t searches() const { return waiting + (batcher ? batcher->searches() : 0); }
  };

  std::list<Queue>::iterator fullest();

  BatcherCache& batchers_;
  Timings::Totals& totals_;
  std::list<Queue> queues_;
};

}  // namespace dxrun
