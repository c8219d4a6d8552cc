// Every model's answer comes from ONNX Runtime or, on the back end "python", from the user's own
// code. Our own back ends do the preprocessing and, for the models that they can run, give neurons
// and gradients once those are asked for.
#include <algorithm>

#include <fmt/format.h>

#include "backend/backend.hpp"
#include "backend/lanes/plain.hpp"
#include "backend/python_evaluator.hpp"
#include "base/error.hpp"
#include "base/machine.hpp"
#include "model/onnx/runner.hpp"
#include "model/text/text_model.hpp"

namespace dxrun {
namespace {

using Inputs = std::span<const std::span<const float>>;

// One graph on a back end of our own, which runs only when something is read from it. Of a foreign
// model that is only the preprocessing, behind which Python takes over.
class LazyEvaluator {
 public:
  explicit LazyEvaluator(std::shared_ptr<const Model> model)
      : one_{model->graph.is_foreign() ? preprocessing_of(*model) : model},
        model_{std::move(model)} {}

  std::size_t slots() const { return choose_backend("auto", one_).batch_size(one_); }
  void forget() { is_current_ = false; }
  Evaluator& after(Inputs inputs) {
    if (!evaluator_) {
      // Torch would pad these inputs to its own batch, which another model's may be smaller than.
      const auto& own = choose_backend("auto", one_);
      const auto& sized = own.is_batch_invariant() ? own : own.with_batch_size(inputs.size());
      evaluator_ = sized.make_evaluator(one_);
      if (model_->graph.is_foreign())
        evaluator_ = make_python_evaluator(model_, std::move(evaluator_));
    }
    if (!std::exchange(is_current_, true)) evaluator_->forward(inputs);
    return *evaluator_;
  }

 private:
  Models one_;
  std::shared_ptr<const Model> model_;
  std::unique_ptr<Evaluator> evaluator_;
  bool is_current_ = false;
};

bool is_of_text(const Model& model) { return model.binding && model.binding->text; }

std::size_t runtime_slots(const Models& models) {
  if (is_of_text(*models.front())) return 1;
  std::size_t slots = 8;
  for (const auto& model : models) {
    slots = std::min(slots, LazyEvaluator{preprocessing_of(*model)}.slots());
    if (!model->graph.is_opaque()) slots = std::min(slots, LazyEvaluator{model}.slots());
  }
  return slots;
}

template <class Action>
auto naming(const Model& model, Action action) {
  try {
    return action();
  } catch (const InputError& error) {
    throw InputError{model.name + ": " + error.what()};
  }
}

class RuntimeEvaluator final : public Evaluator {
 public:
  explicit RuntimeEvaluator(Models models)
      : models_{std::move(models)}, storage_(runtime_slots(models_)), inputs_(storage_.size()) {
    for (const auto& model : models_) {
      parts_.push_back({naming(*model, [&] { return onnx::Runner::of(*model); }),
                        LazyEvaluator{preprocessing_of(*model)}, LazyEvaluator{model},
                        std::vector<std::vector<float>>(slots())});
    }
  }

  std::size_t slots() const override { return storage_.size(); }

  void forward(Inputs inputs) override {
    for (std::size_t slot = 0; slot < slots(); ++slot) {
      const auto input = slot < inputs.size() ? inputs[slot] : std::span<const float>{};
      storage_[slot].assign(input.begin(), input.end());
      inputs_[slot] = storage_[slot];
    }
    for (int model = 0; model < std::ssize(models_); ++model) run(model);
  }

  void read(std::size_t slot, int model, TensorId tensor, std::span<float> values) override {
    if (tensor == 0 && is_of_text(*models_[model]))
      return static_cast<void>(std::ranges::copy(inputs_[slot], values.begin()));
    if (auto* own = source_of(model, tensor)) return own->read(slot, 0, tensor, values);
    const auto& answer = parts_[model].answers[slot];
    if (tensor == kRuntimeAnswer || tensor == graph(model).answer()) {
      std::ranges::copy(answer, values.begin());
    } else {
      lanes::softmax(answer.size(), 1, answer.data(), values.data());
    }
  }

  TensorId answer_of(const Graph& /*graph*/) const override { return kRuntimeAnswer; }

  ChannelSummary summarise(std::size_t slot, int model, TensorId tensor, int channel) override {
    if (auto* own = source_of(model, tensor)) return own->summarise(slot, 0, tensor, channel);
    std::vector<float> values(graph(model)[tensor].shape.size());
    read(slot, model, tensor, values);
    return {values[channel], values[channel], values[channel]};
  }

  void backward(std::span<const GradientRequest> requests) override {
    for (const auto& request : requests) std::ranges::fill(request.gradient, 0.0F);
    for (int model = 0; model < std::ssize(models_); ++model) {
      std::vector<std::vector<Term>> terms(requests.size());
      std::vector<std::vector<float>> parts(requests.size());
      std::vector<GradientRequest> own(requests.size());
      for (std::size_t slot = 0; slot < requests.size(); ++slot) {
        terms[slot] = terms_for(model, requests[slot].objective);
        if (!terms[slot].empty()) parts[slot].resize(part_of(requests, slot, model).size());
        own[slot] = {terms[slot], parts[slot]};
      }
      if (std::ranges::all_of(terms, &std::vector<Term>::empty)) continue;
      parts_[model].whole.after(inputs_).backward(own);
      for (std::size_t slot = 0; slot < requests.size(); ++slot) {
        const auto sum = parts[slot].empty() ? std::span<float>{} : part_of(requests, slot, model);
        std::ranges::transform(parts[slot], sum, sum.begin(), std::plus{});
      }
    }
  }

 private:
  static constexpr TensorId kRuntimeAnswer = -1;

  struct Parts {
    onnx::Runner runner;
    LazyEvaluator preprocessing;
    LazyEvaluator whole;                      // never asked where the model is opaque
    std::vector<std::vector<float>> answers;  // by slot
  };

  const Graph& graph(int model) const { return models_[model]->graph; }

  // Where a model's gradient is added.
  std::span<float> part_of(std::span<const GradientRequest> requests, std::size_t slot,
                           int model) const {
    if (!is_of_text(*models_[model])) return requests[slot].gradient;
    const auto starts = gradient_starts(models_, inputs_[slot]);
    return requests[slot].gradient.subspan(starts[model], starts[model + 1] - starts[model]);
  }

  void run(int model) {
    auto& [runner, preprocessing, whole, answers] = parts_[model];
    preprocessing.forget();
    whole.forget();
    const auto& of = graph(model);
    std::vector<float> input(of[of.preprocessed()].shape.size());
    for (std::size_t slot = 0; slot < slots(); ++slot) {
      if (inputs_[slot].empty()) continue;
      read(slot, model, of.preprocessed(), input);
      runner.restore_cells(inputs_[slot], input);
      naming(*models_[model], [&] {
        answers[slot] = parts_[model].runner.scores(input);
        if (answers[slot].size() != of[of.answer()].shape.size())
          throw InputError{"gives more values for some inputs than for others"};
      });
    }
  }

  // Null for a tensor that follows from ONNX Runtime's answer.
  Evaluator* source_of(int model, TensorId tensor) {
    if (tensor == kRuntimeAnswer) return nullptr;
    // Probabilities have lost the logits' shift and all that underflows, so they give no neurons.
    const auto& binding = models_[model]->binding;
    const bool hides_logits = binding && binding->form.probabilities && !graph(model).is_opaque();
    if (tensor >= graph(model).answer() && !hides_logits) return nullptr;
    auto& parts = parts_[model];
    return &(tensor <= graph(model).preprocessed() ? parts.preprocessing : parts.whole)
                .after(inputs_);
  }

  // The terms that pass through a model, as its own evaluator takes them. The first model that has
  // gradients also takes those on the scores of opaque ones, whose boundaries lie near its own.
  std::vector<Term> terms_for(int model, std::span<const Term> objective) const {
    const auto first_readable =
        std::ranges::find_if(models_, [](const auto& one) { return !one->graph.is_opaque(); }) -
        models_.begin();
    std::vector<Term> terms;
    for (auto term : objective) {
      const auto& of = graph(term.model);
      if (model != (of.is_opaque() ? first_readable : term.model)) continue;
      if (of.is_opaque())
        term.tensor = term.tensor == of.answer() ? graph(model).answer() : graph(model).last();
      term.model = 0;
      terms.push_back(term);
    }
    return terms;
  }

  Models models_;
  std::vector<std::vector<float>> storage_;  // of the inputs, by slot
  std::vector<std::span<const float>> inputs_;
  std::vector<Parts> parts_;
};

class RuntimeBackend final : public Backend {
 public:
  explicit RuntimeBackend(bool with_python) : with_python_{with_python} {}

  std::string name() const override { return with_python_ ? "python" : "onnxruntime"; }
  bool runs_files() const override { return true; }
  std::string obstacle(const Model& model) const override {
    if (model.binding) return model.binding->python && !with_python_ ? "it runs in Python" : "";
    if (model.graph[model.graph.answer()].precision != Precision::kFp32)
      return "dxrun simulates its precision, and ONNX Runtime needs a file that is exported in it";
    return model.layers.empty() ? "it has neither a file nor a list of layers" : "";
  }

  // A foreign model has been tried already.
  void require_runnable(const Models& models) const override {
    for (const auto& model : models) {
      if (model->binding && !model->graph.is_foreign())
        naming(*model, [&] { onnx::Runner::of(*model); });
    }
  }

  // It picks its kernels by the processor, and without VNNI those for int8 saturate.
  std::string identity() const override {
    return fmt::format("{} {} on {}", name(), onnx::runtime_version(), cpu_name());
  }
  std::string training_identity(const Graph& graph) const override {
    return choose_trainer(graph).training_identity(graph);
  }

  std::size_t batch_size(const Models& models) const override { return runtime_slots(models); }
  const Backend& with_batch_size(std::size_t /*slots*/) const override {
    warn("batch_size has no effect on the " + name() + " back end, which runs each input alone.");
    return *this;
  }
  // Its gradients may come from LibTorch.
  bool is_batch_invariant() const override { return false; }
  std::size_t evaluators_kept() const override { return 1; }

  std::unique_ptr<Evaluator> make_evaluator(const Models& models) const override {
    return std::make_unique<RuntimeEvaluator>(models);
  }
  std::unique_ptr<Learner> make_learner(const Graph& graph, double learning_rate) const override {
    return choose_trainer(graph).make_learner(graph, learning_rate);
  }

 private:
  bool with_python_;
};

}  // namespace

const Backend& onnxruntime_backend() {
  static const RuntimeBackend kBackend{false};
  return kBackend;
}

const Backend& python_backend() {
  static const RuntimeBackend kBackend{true};
  return kBackend;
}

}  // namespace dxrun
