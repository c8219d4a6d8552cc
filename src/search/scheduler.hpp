#pragma once

#include <deque>

#include "backend/backend.hpp"
#include "search/search.hpp"

namespace dxrun {

// Packs searches on one set of models into an evaluator's slots, and refills a slot when its search
// ends. Each turn is one forward pass for all slots, then one backward pass for those that ask.
class Scheduler {
 public:
  Scheduler(Models models, std::unique_ptr<Evaluator> evaluator);

  // Both must stay in place until the outcome has ended.
  void submit(const Task& task, Outcome& outcome) { waiting_.emplace_back(&task, &outcome); }
  // Returns how many inputs it evaluated; 0 once all searches have ended. Between turns the
  // evaluator is free for other work.
  std::size_t turn();
  std::vector<Outcome> run(std::span<const Task> tasks);

  const Models& models() const { return models_; }
  Evaluator& evaluator() { return *evaluator_; }
  // Inputs that searches have put through the models so far.
  std::uint64_t evaluations() const { return evaluations_; }

 private:
  struct Slot {
    Slot(const Task& task, Reader reader, Outcome& out);
    Search search;
    Routine routine;
    Outcome& outcome;
  };

  // Runs a search to its next request, and frees the slot if there is none.
  void advance(std::unique_ptr<Slot>& slot);
  void forward();
  bool backward();

  Models models_;
  std::unique_ptr<Evaluator> evaluator_;

  std::vector<std::unique_ptr<Slot>> slots_;
  std::deque<std::pair<const Task*, Outcome*>> waiting_;
  std::uint64_t evaluations_ = 0;
  std::vector<std::pair<Outcome*, double>> own_seconds_;  // in this turn
};

}  // namespace dxrun
