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
  slot->routine.resume();
  if (search.request_ == Search::Request::kBackward && search.outcome_.steps == 0) {
    throw std::logic_error{"a generator asked for a gradient before any forward pass"};
  }
  if (!slot->routine.done() && search.charge()) return;
  search.outcome_.additions = search.guide_.take_additions();
  search.outcome_.seconds = slot->outcome.seconds;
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
  for (std::size_t next = 0;;) {
    const Stopwatch turn;
    busy.clear();
    for (std::size_t i = 0; i < slots.size(); ++i) {
      for (; !slots[i] && next < tasks.size(); ++next) {
        slots[i] =
            std::make_unique<Slot>(tasks[next], Reader{*evaluator_, models_, i}, outcomes[next]);
        advance(slots[i]);
      }
      if (slots[i]) busy.push_back(&slots[i]->outcome);
    }
    if (busy.empty()) return outcomes;
    forward(slots);
    while (backward(slots)) {
    }
    const double share = turn.cpu_seconds() / static_cast<double>(slots.size());
    for (auto* outcome : busy) outcome->seconds += share;
  }
}

}  // namespace dxrun
