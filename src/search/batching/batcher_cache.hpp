#pragma once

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
  std::shared_ptr<Batcher> share(const Models& models);

 private:
  const Backend& backend_;
  std::list<std::shared_ptr<Batcher>> recent_;
};

}  // namespace dxrun
