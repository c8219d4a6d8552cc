#pragma once

#include <deque>

#include "engine/active_trial.hpp"

namespace dxrun {

// The searches that one trial has under way, and the rule by which they count. A round's searches
// see the coverage as it stood when the round began. So fewer than a round can be run where the
// budget is nearly spent, and later rounds can be run ahead while the coverage stands still. The
// result is that of whole rounds, one after the other.
class Round {
 public:
  struct Positions {
    std::size_t first = 0;
    std::size_t end = 0;
  };

  struct Closed {
    bool adds = false;             // to a guide or the corpus
    double discarded_seconds = 0;  // of the searches that do not count
  };

  explicit Round(ActiveTrial& active) : active_{active} {}

  // The searches to run next, where `wanted` would keep the slots full. Without that number, they
  // are one whole round.
  Positions open(std::optional<std::size_t> wanted);
  // It stays in place until close().
  Outcome& outcome(std::size_t position) { return outcomes_[position - first_]; }
  // Whether all that were opened have ended.
  bool is_searched();
  // Whether they are enough to close the round. If not, more must be opened.
  bool is_decided() const { return decides(active_.result->tally); }
  // Takes the searches that count into the update, in seed order. ActiveTrial::end_round must
  // follow, once the update has their additions.
  Closed close(TrialUpdate& update);

 private:
  const Trial& trial() const { return active_.result->trial; }
  bool decides(Tally tally) const;
  std::uint64_t passes_allowed(const Tally& tally) const;
  std::size_t rounds_at_once(std::size_t wanted) const;
  std::size_t likely_to_fit() const;

  ActiveTrial& active_;
  std::size_t first_ = 0;  // the position of the first outcome
  std::deque<Outcome> outcomes_;
  std::size_t ended_ = 0;     // the outcomes before the first that has not
  double chance_to_add_ = 1;  // of a round, mostly by the last few
};

// How many searches each of so many trials should have under way to keep the ranks' slots full.
// Several ranks need a few times as many, since they wait for messages and for the slowest search.
inline std::size_t searches_wanted(std::size_t ranks, std::size_t slots, std::size_t trials) {
  constexpr std::size_t kSearchesPerSlot = 4;
  return (ranks > 1 ? kSearchesPerSlot : 1) * ranks * slots / trials;
}

}  // namespace dxrun
