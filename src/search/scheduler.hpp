#pragma once

#include "backend/backend.hpp"
#include "search/search.hpp"

namespace dxrun {

// Packs searches on one set of models into an evaluator's slots, and refills a slot when its search
// ends. Each turn is one forward pass for all slots, then one backward pass for those that ask.
class Scheduler {
 public:
  Scheduler(Models models, std::unique_ptr<Evaluator> evaluator);

  std::vector<Outcome> run(std::span<const Task> tasks);

  const Models& models() const { return models_; }
  Evaluator& evaluator() { return *evaluator_; }
  // Inputs that run() has put through the models so far.
  std::uint64_t evaluations() const { return evaluations_; }

 private:
  struct Slot {
    Slot(const Task& task, Reader reader, Outcome& out);
    Search search;
    Routine routine;
    Outcome& outcome;
  };
  using Slots = std::vector<std::unique_ptr<Slot>>;

  // Runs a search to its next request, and frees the slot if there is none.
  void advance(std::unique_ptr<Slot>& slot);
  void forward(Slots& slots);
  bool backward(Slots& slots);

  Models models_;
  std::unique_ptr<Evaluator> evaluator_;

  std::uint64_t evaluations_ = 0;
  double own_seconds_ = 0;  // of all searches in this turn
};

}  // namespace dxrun
