#include "search/batching/batcher.hpp"

#include <stdexcept>

#include "base/clock.hpp"

namespace dxrun {

Batcher::Batcher(Models models, std::unique_ptr<Evaluator> evaluator, std::size_t cached_inputs)
    : models_{std::move(models)},
      evaluator_{std::move(evaluator)},
      slots_(evaluator_->slots()),
      inputs_(slots_.size()),
      requests_(slots_.size()) {
  for (std::size_t slot = 0; slot < slots_.size(); ++slot)
    caches_.emplace_back(*evaluator_, slot, models_.front()->graph[0].shape.size(), cached_inputs);
}

void Batcher::submit(const Task& task, Outcome& outcome) {
  waiting_.emplace_back(&task, &outcome);
  ++searches_;
}

void Batcher::advance(std::size_t slot) {
  auto& [search, outcome, routine] = *slots_[slot];
  search.request_ = Search::Request::kNone;
  const auto start = std::chrono::steady_clock::now();
  routine.resume();
  own_seconds_.emplace_back(
      &outcome, std::chrono::duration<double>{std::chrono::steady_clock::now() - start}.count());
  if (search.request_ == Search::Request::kBackward && search.outcome_.steps == 0)
    throw std::logic_error{"a generator asked for a gradient before any forward pass"};
  if (!routine.done() && search.charge()) return;
  if (caches_[slot].has_failed()) ++search.outcome_.evaluations;
  search.outcome_.additions = search.guide_.take_additions();
  search.outcome_.seconds = outcome.seconds;
  search.outcome_.ended = true;
  outcome = std::move(search.outcome_);
  slots_[slot].reset();
  --searches_;
}

bool Batcher::answer_from_cache(std::size_t slot) {
  auto& search = slots_[slot]->search;
  if (search.request_ == Search::Request::kBackward) {
    inputs_[slot] = caches_[slot].input();
    if (!caches_[slot].answer(search.gradient_)) return false;
    search.take_backward_pass();
  } else if (search.request_ != Search::Request::kPause) {
    inputs_[slot] = search.next_input();
    if (!caches_[slot].turn_to(inputs_[slot])) return false;
    if (!search.take_forward_pass()) return true;
  }
  advance(slot);
  return true;
}

void Batcher::prepare(std::size_t slot) {
  while (slots_[slot] ? answer_from_cache(slot) : !waiting_.empty()) {
    if (slots_[slot] || waiting_.empty()) continue;
    const auto [task, outcome] = waiting_.front();
    waiting_.pop_front();
    caches_[slot].forget();
    slots_[slot] = std::make_unique<Slot>(*task, Reader{caches_[slot], models_, slot}, *outcome);
    advance(slot);
  }
  if (slots_[slot]) {
    busy_.push_back(&slots_[slot]->outcome);
  } else {
    inputs_[slot] = {};
  }
}

void Batcher::resume_paused() {
  for (bool any = true; std::exchange(any, false);) {
    for (std::size_t slot = 0; slot < slots_.size(); ++slot) {
      if (!slots_[slot] || slots_[slot]->search.request_ != Search::Request::kPause) continue;
      advance(slot);
      any = true;
    }
  }
}

void Batcher::forward() {
  evaluator_->forward(inputs_);
  for (std::size_t slot = 0; slot < slots_.size(); ++slot) {
    if (!slots_[slot]) continue;
    auto& search = slots_[slot]->search;
    ++search.outcome_.evaluations;
    // The input was in the cache, but the gradient that it wants was not.
    if (search.request_ == Search::Request::kBackward) {
      caches_[slot].refresh();
      continue;
    }
    caches_[slot].meet(inputs_[slot]);
    if (search.take_forward_pass()) advance(slot);
  }
}

bool Batcher::backward() {
  resume_paused();
  bool any = false;
  for (std::size_t slot = 0; slot < slots_.size(); ++slot) {
    const bool asks = slots_[slot] && slots_[slot]->search.request_ == Search::Request::kBackward;
    requests_[slot] = asks ? slots_[slot]->search.gradient_ : GradientRequest{};
    any = any || asks;
  }
  if (!any) return false;
  evaluator_->backward(requests_);
  for (std::size_t slot = 0; slot < slots_.size(); ++slot) {
    if (requests_[slot].gradient.empty()) continue;
    caches_[slot].keep(requests_[slot]);
    slots_[slot]->search.take_backward_pass();
    advance(slot);
  }
  return true;
}

bool Batcher::turn() {
  const Stopwatch watch;
  busy_.clear();
  own_seconds_.clear();
  for (std::size_t slot = 0; slot < slots_.size(); ++slot) prepare(slot);
  if (!busy_.empty()) forward();
  while (backward()) {
  }

  // Only the wall clock is quick enough to read for each search. This takes out the time off the
  // core.
  double passes = watch.cpu_seconds();
  const double on_core = passes / std::max(passes, watch.seconds());
  for (const auto& [outcome, seconds] : own_seconds_) {
    const double own = passes > 0 ? std::min(passes, on_core * seconds) : 0;
    outcome->seconds += own;
    passes -= own;
  }
  const double each = passes / static_cast<double>(slots_.size());
  for (auto* outcome : busy_) outcome->seconds += each;
  empty_seconds_ = busy_.empty() ? 0 : each * static_cast<double>(slots_.size() - busy_.size());
  return !busy_.empty();
}

std::vector<Outcome> Batcher::run(std::span<const Task> tasks) {
  std::vector<Outcome> outcomes(tasks.size());
  for (std::size_t i = 0; i < tasks.size(); ++i) submit(tasks[i], outcomes[i]);
  while (turn()) {
  }
  return outcomes;
}

}  // namespace dxrun
