#pragma once

#include "search/task.hpp"

namespace dxrun {

// What a trial's searches add up to, in seed order.
struct Tally {
  std::uint64_t seeds = 0;
  std::uint64_t already_differ = 0;
  std::uint64_t unmoved = 0;  // searches that asked about no input but their seed
  std::uint64_t found = 0;
  std::uint64_t confirmed = 0;   // of those found
  std::uint64_t valid = 0;       // of those confirmed
  std::uint64_t non_finite = 0;  // of all findings
  double already_wrong = 0;      // of those found; NaN where a stored result does not say
  std::uint64_t steps = 0;
  std::uint64_t passes = 0;
  double l1 = 0;  // summed over those found
  double seconds = 0;
  // Up to and including the search that found the first difference; 0 before there is one.
  std::uint64_t steps_to_first = 0;
  double seconds_to_first = 0;

  // With a corpus: the searches from its entries, and the mutants that have joined it.
  // Without one, `queued` counts those that joined the queue of their own search.
  std::uint64_t picks = 0;
  std::uint64_t queued = 0;
  std::uint64_t of_chosen_class = 0;  // seeds that have the oracle's class, and so give no finding
  std::uint64_t set_aside = 0;        // seeds that were not searched, since a model had them wrong
  std::uint64_t blank = 0;            // images on which the oracle fired, and which are no findings
  std::vector<MutatorFate> mutator_fates;  // as in Outcome

  void add(const Outcome& outcome);
  void merge_fates(std::span<const MutatorFate> fates);
  std::uint64_t open_seeds() const { return seeds - already_differ - of_chosen_class - set_aside; }
  std::uint64_t searches() const { return seeds + picks; }
  std::uint64_t findings() const { return found + already_differ; }
};

}  // namespace dxrun
