#pragma once

#include <coroutine>

#include "search/reader.hpp"
#include "search/task.hpp"

namespace dxrun {

// What a generator sees of the world: one seed, and models that answer when awaited. Budget,
// confirmation and recording happen here, once for all generators. Everything that describes "the
// input" refers to the last one evaluated.
class Search {
 public:
  Search(const Task& task, Reader reader, std::span<const NeuronLayout> layouts);

  std::span<const float> seed() const { return seed_; }
  int true_label() const { return task_.data->label(task_.seed); }
  const InputSpace& space() const { return task_.method->space; }
  int models() const { return static_cast<int>(layouts_.size()); }
  const Graph& graph(int model) const { return reader_.models[model]->graph; }
  Rng rng(std::string_view purpose) const { return task_.rng.stream(purpose); }
  Walk start_walk() const { return task_.method->constraint->start(rng("constraint")); }

  // The spans must stay valid until the co_await ends, and the input's until the next evaluate().
  [[nodiscard]] std::suspend_always evaluate(std::span<const float> input);
  [[nodiscard]] std::suspend_always gradient(std::span<const Term> objective, std::span<float> out);

  const std::vector<Scores>& scores() const { return scores_; }
  std::vector<float> answers() const;
  Verdict verdict() const { return task_.method->oracle->judge(scores_); }

  // An item of the guide for each model, or none without a guide.
  std::vector<std::size_t> pick_goals(Rng& rng) const;
  // Appends the guidance term. With `revive`, a ReLU that is off is raised by its pre-activation.
  void steer(std::span<const std::size_t> goals, float weight, bool revive,
             std::vector<Term>& objective);
  // Adds the input to the guide's coverage.
  void cover();

  struct Report {
    bool confirmed_at_once;
    bool await_ready() const { return confirmed_at_once; }
    void await_suspend(std::coroutine_handle<> /*routine*/) const {}
    void await_resume() const {}
  };
  // Records the input as a finding, and covers it. Where it is not valid, its valid form is
  // evaluated, free of charge, and becomes "the input".
  [[nodiscard]] Report report(std::size_t step);

 private:
  friend class Scheduler;
  enum class Request : std::uint8_t { kNone, kForward, kConfirm, kBackward };

  // Charges the pending request, or says that the allowance does not cover it.
  bool charge();
  void take_forward_pass();
  std::span<const Bitmap> covered() const {
    return own_covered_.empty() ? task_.covered : own_covered_;
  }

  const Task& task_;
  Reader reader_;
  std::span<const NeuronLayout> layouts_;
  std::vector<float> seed_;
  std::vector<float> valid_;
  std::vector<Scores> scores_;
  std::vector<Bitmap> own_covered_;  // a copy of the task's, made at the first addition
  std::vector<NeuronTerm> neuron_terms_;

  Request request_ = Request::kNone;
  std::span<const float> input_;
  GradientRequest gradient_;
  Outcome outcome_;
};

}  // namespace dxrun
