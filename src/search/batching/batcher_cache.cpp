#include "search/batching/batcher_cache.hpp"

#include <algorithm>

namespace dxrun {

std::shared_ptr<Batcher> BatcherCache::share(const Models& models) {
  const auto found = std::ranges::find(recent_, models, &Batcher::models);
  if (found != recent_.end()) {
    recent_.splice(recent_.begin(), recent_, found);
  } else {
    if (recent_.size() == backend_.evaluators_kept()) recent_.pop_back();
    recent_.push_front(std::make_shared<Batcher>(models, backend_.make_evaluator(models)));
  }
  return recent_.front();
}

}  // namespace dxrun
