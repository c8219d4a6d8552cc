#pragma once

#include <list>

#include "search/batching/batcher.hpp"

namespace dxrun {

// A rank's schedulers, one for each set of models in recent use.
class Workshop {
 public:
  explicit Workshop(Backend backend) : backend_{backend} {}

  Backend backend() const { return backend_; }
  // Valid until the next call.
  Scheduler& scheduler(const Models& models) { return *share(models); }
  std::shared_ptr<Scheduler> share(const Models& models);

 private:
  Backend backend_;
  std::list<std::shared_ptr<Scheduler>> recent_;
};

}  // namespace dxrun
