#include "engine/workshop.hpp"

#include <algorithm>

namespace dxrun {

std::shared_ptr<Scheduler> Workshop::share(const Models& models) {
  constexpr std::size_t kKept = 8;  // each holds a batch of all its models' tensors
  const auto found = std::ranges::find(recent_, models, &Scheduler::models);
  if (found != recent_.end()) {
    recent_.splice(recent_.begin(), recent_, found);
  } else {
    if (recent_.size() == kKept) recent_.pop_back();
    recent_.push_front(std::make_shared<Scheduler>(models, make_evaluator(backend_, models)));
  }
  return recent_.front();
}

}  // namespace dxrun
