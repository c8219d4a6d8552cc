#pragma once

#include <algorithm>
#include <list>

#include "search/batching/batcher.hpp"

namespace dxrun {

// A rank's batchers, one for each set of models in recent use.
class BatcherCache {
 public:
  explicit BatcherCache(const Backend& backend) : backend_{backend} {}

  const Backend& backend() const { return backend_; }
  // Valid until the next call.
  Batcher& batcher(const Models& models) { return *share(models); }
  std::shared_ptr<Batcher> share(const Models& models) {
    const auto found = std::ranges::find(recent_, models, &Batcher::models);
    if (found != recent_.end()) {
      recent_.splice(recent_.begin(), recent_, found);
    } else {
      if (recent_.size() == backend_.evaluators_kept()) recent_.pop_back();
      recent_.push_front(std::make_shared<Batcher>(models, backend_.make_evaluator(models)));
    }
    return recent_.front();
  }

 private:
  const Backend& backend_;
  std::list<std::shared_ptr<Batcher>> recent_;
};

}  // namespace dxrun
