#pragma once

#include <coroutine>

#include "search/guide.hpp"

namespace dxrun {

// What a generator sees of the world: one seed, and models that answer when awaited. Budget,
// confirmation and recording happen here, once for all generators. Everything that describes "the
// input" refers to the last one evaluated.
class Search {
 public:
  Search(const Task& task, Reader reader);

  std::span<const float> seed() const { return seed_; }
  int true_label() const { return task_.data->label(task_.seed); }
  const InputSpace& space() const { return task_.method->space; }
  int models() const { return static_cast<int>(reader_.models.size()); }
  std::size_t position() const { return task_.position; }
  const Graph& graph(int model) const { return reader_.models[model]->graph; }
  Rng rng(std::string_view purpose) const { return task_.rng.stream(purpose); }
  const Constraint& constraint() const { return *task_.method->constraint; }
  Walk start_walk() const { return constraint().start(rng("constraint")); }
  // The model that read_target() stands for in this search.
  int choose_target(std::optional<std::int64_t> target) const;
  Guide& guide() { return guide_; }

  // The first input is always the seed. The spans must stay valid until the co_await ends, and the
  // input's until the next evaluate().
  [[nodiscard]] std::suspend_always evaluate(std::span<const float> input);
  [[nodiscard]] std::suspend_always gradient(std::span<const Term> objective, std::span<float> out);

  const std::vector<Scores>& scores() const { return scores_; }
  std::vector<float> answers() const;
  Verdict verdict() const { return task_.method->oracle->judge(scores_, seed_scores_); }

  struct MaybeWait {
    bool needless;
    bool await_ready() const { return needless; }
    void await_suspend(std::coroutine_handle<> /*routine*/) const {}
    void await_resume() const {}
  };
  // Records the input as a finding, and covers it. Where it is not valid, its valid form is
  // evaluated, free of charge, and becomes "the input".
  [[nodiscard]] MaybeWait report(std::size_t step);
  // Undoes that, also free of charge. `input` is what was reported.
  [[nodiscard]] MaybeWait revisit(std::span<const float> input);

 private:
  friend class Scheduler;
  enum class Request : std::uint8_t { kNone, kForward, kConfirm, kRevisit, kBackward };

  // Charges the pending request, or says that the allowance does not cover it.
  bool charge();
  void take_forward_pass();

  const Task& task_;
  Reader reader_;
  Guide guide_;
  std::vector<float> seed_;
  std::vector<float> valid_;
  std::vector<Scores> scores_;
  std::vector<Scores> seed_scores_;

  Request request_ = Request::kNone;
  std::span<const float> input_;
  GradientRequest gradient_;
  Outcome outcome_;
};

}  // namespace dxrun
