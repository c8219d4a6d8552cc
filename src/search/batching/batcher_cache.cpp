#include "search/batching/batcher_cache.hpp"

#include <algorithm>

namespace dxrun {

std::shared_ptr<Batcher> BatcherCache::share(const Models& models) {
  // Each holds a batch of all its models' tensors, and on torch a copy of their weights.
  const std::size_t kept = backend_ == Backend::kTorch ? 1 : 8;
  const auto found = std::ranges::find(recent_, models, &Batcher::models);
  if (found != recent_.end()) {
    recent_.splice(recent_.begin(), recent_, found);
  } else {
    if (recent_.size() == kept) recent_.pop_back();
    recent_.push_front(std::make_shared<Batcher>(models, make_evaluator(backend_, models)));
  }
  return recent_.front();
}

}  // namespace dxrun
