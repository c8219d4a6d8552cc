#include "search/scheduler.hpp"

#include <stdexcept>

#include "base/clock.hpp"

namespace dxrun {

Scheduler::Slot::Slot(const Task& task, Reader reader, Outcome& out)
    : search{task, reader}, routine{task.method->generator->search(search)}, outcome{out} {}

Scheduler::Scheduler(Models models, std::unique_ptr<Evaluator> evaluator)
    : models_{std::move(models)}, evaluator_{std::move(evaluator)}, slots_(evaluator_->slots()) {}

void Scheduler::advance(std::unique_ptr<Slot>& slot) {
  auto& search = slot->search;
  search.request_ = Search::Request::kNone;
  const auto start = std::chrono::steady_clock::now();
  slot->routine.resume();
  own_seconds_.emplace_back(
      &slot->outcome,
      std::chrono::duration<double>{std::chrono::steady_clock::now() - start}.count());
  if (search.request_ == Search::Request::kBackward && search.outcome_.steps == 0) {
    throw std::logic_error{"a generator asked for a gradient before any forward pass"};
  }
  if (!slot->routine.done() && search.charge()) return;
  search.outcome_.additions = search.guide_.take_additions();
  search.outcome_.slot_seconds = slot->outcome.slot_seconds;
  search.outcome_.own_seconds = slot->outcome.own_seconds;
  search.outcome_.seconds = slot->outcome.seconds;
  search.outcome_.ended = true;
  slot->outcome = std::move(search.outcome_);
  slot.reset();
}

void Scheduler::forward() {
  std::vector<std::span<const float>> inputs(slots_.size());
  for (std::size_t i = 0; i < slots_.size(); ++i) {
    if (slots_[i]) inputs[i] = slots_[i]->search.next_input();
  }
  evaluator_->forward(inputs);
  for (auto& slot : slots_) {
    if (!slot) continue;
    ++evaluations_;
    if (slot->search.take_forward_pass()) advance(slot);
  }
}

bool Scheduler::backward() {
  std::vector<GradientRequest> requests(slots_.size());
  bool any = false;
  for (std::size_t i = 0; i < slots_.size(); ++i) {
    if (!slots_[i] || slots_[i]->search.request_ != Search::Request::kBackward) continue;
    requests[i] = slots_[i]->search.gradient_;
    any = true;
  }
  if (!any) return false;
  evaluator_->backward(requests);
  for (std::size_t i = 0; i < slots_.size(); ++i) {
    if (requests[i].gradient.empty()) continue;
    slots_[i]->search.take_backward_pass();
    advance(slots_[i]);
  }
  return true;
}

std::size_t Scheduler::turn() {
  const Stopwatch watch;
  std::vector<Outcome*> busy;
  own_seconds_.clear();
  for (std::size_t i = 0; i < slots_.size(); ++i) {
    for (; !slots_[i] && !waiting_.empty(); waiting_.pop_front()) {
      const auto [task, outcome] = waiting_.front();
      slots_[i] = std::make_unique<Slot>(*task, Reader{*evaluator_, models_, i}, *outcome);
      advance(slots_[i]);
    }
    if (slots_[i]) busy.push_back(&slots_[i]->outcome);
  }
  if (busy.empty()) return 0;
  forward();
  while (backward()) {
  }

  // Only the wall clock is quick enough to read for each search. This takes out the time off the
  // core.
  double passes = watch.seconds();
  const double on_core = std::min(1.0, watch.cpu_seconds() / passes);
  for (const auto& [outcome, seconds] : own_seconds_) {
    outcome->own_seconds += on_core * seconds;
    outcome->seconds += on_core * seconds;
    passes -= seconds;
  }
  for (auto* outcome : busy) {
    outcome->slot_seconds += on_core * passes;
    outcome->seconds += on_core * passes / static_cast<double>(slots_.size());
  }
  return busy.size();
}

std::vector<Outcome> Scheduler::run(std::span<const Task> tasks) {
  std::vector<Outcome> outcomes(tasks.size());
  for (std::size_t i = 0; i < tasks.size(); ++i) submit(tasks[i], outcomes[i]);
  while (turn() > 0) {
  }
  return outcomes;
}

}  // namespace dxrun
