#pragma once

#include <deque>

#include "backend/backend.hpp"
#include "search/batching/pass_cache.hpp"
#include "search/search.hpp"

namespace dxrun {

// Packs searches on one set of models into an evaluator's slots, and refills a slot when its search
// ends. In each turn, searches first take the steps that their caches can answer. Then comes one
// forward pass for all slots, and one backward pass for those that ask.
class Batcher {
 public:
  // The number of `cached_inputs` for each search changes no outcome, but for its evaluations and
  // seconds.
  Batcher(Models models, std::unique_ptr<Evaluator> evaluator, std::size_t cached_inputs = 64);

  // Both must stay in place until the outcome has ended.
  void submit(const Task& task, Outcome& outcome);
  // False once all searches have ended. Between turns the evaluator is free for other work.
  bool turn();
  std::vector<Outcome> run(std::span<const Task> tasks);

  // Those that have not ended.
  std::size_t searches() const { return searches_; }
  // The empty slots' share of the last turn.
  double empty_seconds() const { return empty_seconds_; }
  const Models& models() const { return models_; }
  Evaluator& evaluator() { return *evaluator_; }

 private:
  struct Slot {
    Slot(const Task& task, Reader reader, Outcome& out) : search{task, reader}, outcome{out} {}
    Search search;
    Outcome& outcome;
    Routine routine = search.run();
  };

  // Runs a search to its next request, and frees the slot if there is none.
  void advance(std::size_t slot);
  // Until the slot needs a pass, or no search is left for it.
  void prepare(std::size_t slot);
  // Answers the slot's request without a pass, if it can.
  bool answer_from_cache(std::size_t slot);
  void resume_paused();
  void forward();
  bool backward();

  Models models_;
  std::unique_ptr<Evaluator> evaluator_;

  // By slot.
  std::vector<std::unique_ptr<Slot>> slots_;
  std::deque<PassCache> caches_;
  std::vector<std::span<const float>> inputs_;
  std::vector<GradientRequest> requests_;

  std::deque<std::pair<const Task*, Outcome*>> waiting_;
  std::size_t searches_ = 0;
  // In this turn.
  double empty_seconds_ = 0;
  std::vector<Outcome*> busy_;
  std::vector<std::pair<Outcome*, double>> own_seconds_;
};

}  // namespace dxrun
