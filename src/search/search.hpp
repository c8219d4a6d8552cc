#pragma once

#include <coroutine>

#include "search/guide.hpp"

namespace dxrun {

using Floats = std::vector<float>;

// What a generator sees of the world: one seed, and models that answer when awaited. Budget,
// confirmation and recording happen here, once for all generators. Everything that describes "the
// input" refers to the last one evaluated.
class Search {
 public:
  Search(const Task& task, Reader reader);

  std::span<const float> seed() const { return seed_; }
  Floats copy_of_seed() const { return seed_; }
  Dataset::Truth truth() const { return task_.data->value(task_.seed); }
  const InputSpace& space() const { return task_.method->space; }
  int models() const { return static_cast<int>(reader_.models.size()); }
  std::size_t position() const { return task_.position; }
  std::uint32_t seed_row() const { return task_.seed; }
  // For a generator with a corpus. There is no entry in the searches that queue the seeds.
  const Corpus& corpus() const { return *task_.corpus; }
  std::optional<std::uint32_t> picked_entry() const { return task_.entry; }
  const Graph& graph(int model) const { return reader_.models[model]->graph; }
  Rng rng(std::string_view purpose) const { return task_.rng.stream(purpose); }
  const Constraint& constraint() const { return *task_.method->constraint; }
  // Each attempt has its own random numbers, and so perhaps its own place.
  Walk start_walk(std::size_t attempt = 0) const;
  // Makes `x` a valid input that the constraint allows, as far as that depends on the seed.
  void settle(std::span<float> x) const {
    constraint().confine(seed_, x);
    space().make_valid(x, x);
  }
  const Oracle& oracle() const { return *task_.method->oracle; }
  std::uint64_t passes_left() const { return allowance_ - outcome_.passes; }
  // Charges passes that were made elsewhere, if so many are left.
  bool spend(std::uint64_t passes) {
    if (passes > passes_left()) return false;
    outcome_.passes += passes;
    return true;
  }
  // What it costs to ask about one input.
  std::uint64_t input_passes() const { return models() * (1 + oracle().twins()); }
  // Whether any change of the seed could be a finding. Otherwise the search gets no further pass.
  bool can_fire() const { return outcome_.can_fire; }
  // The oracle's chosen class, unless the model gives it to the seed already.
  std::optional<int> aimed_class(int model) const {
    return oracle().aimed_class(seed_scores_[model]);
  }
  OutputSpec output() const { return graph(0).output(); }
  // Inputs evaluated since the seed.
  std::size_t steps() const { return outcome_.steps - 1; }
  // Keeps the input as it is, where the study wants that. `aim` is as in RawInput.
  void keep_raw_input(int aim = -1) {
    if (task_.method->keeps_raw_inputs)
      outcome_.raw_inputs.push_back({task_.seed, aim, {input_.begin(), input_.end()}});
  }
  void count_queued() { ++outcome_.queued; }
  void record_fate(std::size_t mutator_value, MutatorFate fate);
  // The model that read_target() stands for in this search.
  int choose_target(std::optional<std::int64_t> target) const;
  Guide& guide() { return guide_; }

  struct MaybeWait {
    bool needless;
    bool await_ready() const { return needless; }
    void await_suspend(std::coroutine_handle<> /*routine*/) const {}
    void await_resume() const {}
  };
  // The spans must stay valid until the co_await ends, and the input's until the next evaluate().
  // Asking for seed() is free until the search has taken a step.
  [[nodiscard]] MaybeWait evaluate(std::span<const float> input);
  // Evaluates the valid form of `x`, which it leaves in `valid`. The two may be the same.
  [[nodiscard]] MaybeWait evaluate_valid(std::span<const float> x, std::span<float> valid) {
    space().make_valid(x, valid);
    return evaluate(valid);
  }
  [[nodiscard]] std::suspend_always gradient(std::span<const Term> objective, std::span<float> out);
  // The same, with `out` given the size that it needs. For a text that changes with the input.
  [[nodiscard]] std::suspend_always gradient(std::span<const Term> objective, Floats& out);

  // Lets the batch's other searches go on first, so that they can all ask another process at once.
  [[nodiscard]] std::suspend_always pause() {
    request_ = Request::kPause;
    return {};
  }

  const std::vector<Scores>& scores() const { return scores_; }
  // Each model's OutputSpec::answer_size() numbers, in turn. Scores that are not finite give
  // infinity.
  std::vector<float> answers_to(std::span<const Scores> scores) const;
  std::vector<float> answers() const { return answers_to(scores_); }
  Case at_hand() const { return {scores_, seed_scores_, truth(), twin_scores_, float_noise()}; }
  const std::vector<Scores>& seed_scores() const { return seed_scores_; }
  // NaN or infinity in a model's output fires under any oracle.
  Verdict verdict() const;
  // Whether the verdict is a finding in the generator's mode.
  bool fires() const;
  // Whether the input, reported, would be dropped as blank or invalid.
  bool would_be_dropped() const;
  float float_noise() const { return reader_.readout.float_noise(); }
  const Reader& reader() const { return reader_; }

  // Records the input as a finding, and covers it. Where it is not valid, its valid form is
  // evaluated, free of charge, and becomes "the input".
  [[nodiscard]] MaybeWait report(std::size_t step, bool keep_raw = true);
  // The same for a valid input that these steps made of the seed.
  [[nodiscard]] MaybeWait report_mutant(std::vector<MutationStep> steps);
  // Makes an input that has been evaluated before "the input" again, free of charge.
  [[nodiscard]] std::suspend_always recall(std::span<const float> input);
  // Undoes a report's change of input, also free of charge. `input` is what was reported.
  [[nodiscard]] MaybeWait revisit(std::span<const float> input);

 private:
  friend class Batcher;
  enum class Request : std::uint8_t { kNone, kForward, kConfirm, kRevisit, kBackward, kPause };

  // Evaluates the seed, and then runs the generator unless the oracle fires there already.
  Routine run();
  // Charges the pending request, or says that the allowance does not cover it.
  bool charge();
  void ask(Request request, std::span<const float> input);
  std::span<const float> next_input();
  // Returns whether that answers the request.
  bool take_forward_pass();
  void meet_seed();
  bool is_uncounted_blank() const;

  Twin telling_twin() const;
  void take_backward_pass() const;
  std::optional<int> first_broken() const;
  // Settles the last finding, whose valid form is the input.
  void confirm();

  const Task& task_;
  Reader reader_;
  Guide guide_{task_, reader_};
  std::vector<float> seed_ = Floats(task_.data->shape().size());
  std::uint64_t allowance_ = std::min(
      {task_.allowance, task_.method->passes_per_seed, task_.method->generator->most_passes()});
  std::vector<float> valid_;
  std::vector<float> twin_;
  std::vector<std::vector<Scores>> twin_scores_;
  std::vector<MutationStep> mutations_;  // of the next finding

  std::optional<int> broken_;
  std::vector<Scores> scores_;
  std::vector<Scores> seed_scores_;

  Request request_ = Request::kNone;
  std::span<const float> input_;
  GradientRequest gradient_;
  Outcome outcome_;
};

}  // namespace dxrun
