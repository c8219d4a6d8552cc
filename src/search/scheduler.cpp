#include "search/scheduler.hpp"

#include <stdexcept>

#include "base/clock.hpp"

namespace dxrun {

Scheduler::Slot::Slot(const Task& task, Reader reader, Outcome& out)
    : search{task, reader}, routine{task.method->generator->search(search)}, outcome{out} {}

Scheduler::Scheduler(Models models, std::unique_ptr<Evaluator> evaluator)
    : models_{std::move(models)}, evaluator_{std::move(evaluator)} {}

void Scheduler::advance(std::unique_ptr<Slot>& slot) {
  auto& search = slot->search;
  search.request_ = Search::Request::kNone;
  const auto start = std::chrono::steady_clock::now();
  slot->routine.resume();
  const double spent =
      std::chrono::duration<double>{std::chrono::steady_clock::now() - start}.count();
  search.outcome_.own_seconds += spent;
  own_seconds_ += spent;
  if (search.request_ == Search::Request::kBackward && search.outcome_.steps == 0) {
    throw std::logic_error{"a generator asked for a gradient before any forward pass"};
  }
  if (!slot->routine.done() && search.charge()) return;
  search.outcome_.additions = search.guide_.take_additions();
  search.outcome_.slot_seconds = slot->outcome.slot_seconds;
  slot->outcome = std::move(search.outcome_);
  slot.reset();
}

void Scheduler::forward(Slots& slots) {
  std::vector<std::span<const float>> inputs(slots.size());
  for (std::size_t i = 0; i < slots.size(); ++i) {
    if (slots[i]) inputs[i] = slots[i]->search.input_;
  }
  evaluator_->forward(inputs);
  for (auto& slot : slots) {
    if (!slot) continue;
    ++evaluations_;
    slot->search.take_forward_pass();
    advance(slot);
  }
}

bool Scheduler::backward(Slots& slots) {
  std::vector<GradientRequest> requests(slots.size());
  bool any = false;
  for (std::size_t i = 0; i < slots.size(); ++i) {
    if (!slots[i] || slots[i]->search.request_ != Search::Request::kBackward) continue;
    requests[i] = slots[i]->search.gradient_;
    any = true;
  }
  if (!any) return false;
  evaluator_->backward(requests);
  for (std::size_t i = 0; i < slots.size(); ++i) {
    if (!requests[i].gradient.empty()) advance(slots[i]);
  }
  return true;
}

std::vector<Outcome> Scheduler::run(std::span<const Task> tasks) {
  std::vector<Outcome> outcomes(tasks.size());
  Slots slots(evaluator_->slots());
  std::vector<Outcome*> busy;
  const Stopwatch whole;
  for (std::size_t next = 0;;) {
    const Stopwatch turn;
    busy.clear();
    own_seconds_ = 0;
    for (std::size_t i = 0; i < slots.size(); ++i) {
      for (; !slots[i] && next < tasks.size(); ++next) {
        slots[i] =
            std::make_unique<Slot>(tasks[next], Reader{*evaluator_, models_, i}, outcomes[next]);
        advance(slots[i]);
      }
      if (slots[i]) busy.push_back(&slots[i]->outcome);
    }
    if (busy.empty()) break;
    forward(slots);
    while (backward(slots)) {
    }
    const double passes = turn.seconds() - own_seconds_;
    for (auto* outcome : busy) outcome->slot_seconds += passes;
  }
  // Only the wall clock is quick enough to read for each step. This takes out the time off the
  // core.
  const double on_core = std::min(1.0, whole.cpu_seconds() / whole.seconds());
  for (auto& outcome : outcomes) {
    outcome.slot_seconds *= on_core;
    outcome.own_seconds *= on_core;
    outcome.seconds =
        (outcome.slot_seconds / static_cast<double>(slots.size())) + outcome.own_seconds;
  }
  return outcomes;
}

}  // namespace dxrun
