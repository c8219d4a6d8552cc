#include "engine/searcher.hpp"

#include <algorithm>

#include "engine/measuring/observing_evaluator.hpp"

namespace dxrun {

void Searcher::submit(const Trial& trial, std::vector<Search> group) {
  const bool observes = observes_while_searching(trial, batchers_.backend());
  auto queue = std::ranges::find_if(queues_, [&](const Queue& other) {
    return other.trial.models == trial.models && other.observes == observes;
  });
  if (queue == queues_.end()) queue = queues_.insert(queue, {trial, observes});
  queue->waiting += group.size();
  queue->groups.push_back(std::move(group));
}

// A batcher whose slots are all in use goes on, since its models are the ones in the caches.
std::list<Searcher::Queue>::iterator Searcher::fullest() {
  const auto begun = std::ranges::count_if(queues_, [](const Queue& q) { return !!q.batcher; });
  const bool may_begin = std::cmp_less(begun, batchers_.backend().evaluators_kept());
  return std::ranges::max_element(queues_, {}, [&](const Queue& queue) -> std::size_t {
    if (!queue.batcher) return may_begin ? queue.searches() : 0;
    return queue.searches() >= queue.batcher->evaluator().slots() ? SIZE_MAX : queue.searches();
  });
}

void Searcher::turn() {
  const auto queue = fullest();
  auto& [trial, observes, groups, waiting, batcher] = *queue;
  if (!batcher)
    batcher = observes ? observing_batcher(batchers_, trial) : batchers_.share(trial.models);
  for (; !groups.empty() && (batchers_.backend().is_batch_invariant() || batcher->searches() == 0);
       groups.pop_front()) {
    for (const auto& [task, outcome] : groups.front()) batcher->submit(*task, *outcome);
    waiting -= groups.front().size();
  }
  batcher->turn();
  totals_.empty_slots += batcher->empty_seconds();
  if (queue->searches() == 0) queues_.erase(queue);
}

}  // namespace dxrun
